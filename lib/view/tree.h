// SPDX-License-Identifier: GPL-3.0-or-later
// The call tree of a profile: domain, container, process, guest frames, the cause, Xen's frames.
#pragma once

#include "lib/profile/profile.h"

// A path also has a domain, [idle], a container, a process, two cuts, a cause and a placeholder.
#define XP_MAX_PATH_LENGTH (XP_MAX_STACK_DEPTH + 8)

enum xp_function_kind {
	// Code is of its layer's kind. These follow them.
	XP_KIND_DOMAIN = XP_NR_LAYERS,
	XP_KIND_PROCESS,
	XP_KIND_CAUSE,
	XP_KIND_CUT,
	XP_KIND_CONTAINER,
	XP_NR_KINDS
};

struct xp_function {
	const char *name, *image; // labels
	uint32_t kind;
	uint32_t frame; // only in a tree by address, and only for code; else 0
};

struct xp_node {
	uint32_t parent, function;
};

/** Nodes count from 1, each after its parent. 0 is the root, above the domains. */
struct xp_tree {
	struct xp_intern functions;
	XP_ARRAY(struct xp_node) nodes;
	uint32_t *node_of_entry;
};

struct xp_tree *xp_tree_build(struct xp_profile *profile);
/** The same, but each address in a function has a node and a function of its own. */
struct xp_tree *xp_tree_build_by_address(struct xp_profile *profile);
/** Only its calls mean anything: all domains and processes share their nodes, which saves most. */
struct xp_tree *xp_tree_build_of_calls(struct xp_profile *profile);
void xp_tree_drop(struct xp_tree **tree);

static inline const struct xp_node *xp_node_at(const struct xp_tree *tree, uint32_t id)
{
	return &tree->nodes.items[id - 1];
}

static inline const struct xp_function *xp_function_at(const struct xp_tree *tree, uint32_t id)
{
	return (const struct xp_function *)tree->functions.bytes.items + (id - 1);
}

/** Whether it is a domain, a container or a process, which only group the code below them. */
static inline bool xp_function_is_heading(const struct xp_function *function)
{
	return function->kind == XP_KIND_DOMAIN || function->kind == XP_KIND_PROCESS ||
	       function->kind == XP_KIND_CONTAINER;
}

/** The functions from @node up to its domain. Returns how many. */
size_t xp_tree_path(const struct xp_tree *tree, uint32_t node, uint32_t *functions);
/** By node, what was sampled in it and not below it. The caller frees it. */
struct xp_amount *xp_tree_self(const struct xp_tree *tree, const struct xp_profile *profile);

/** Call @visit on entering and on leaving each node, depth first. */
void xp_tree_walk(const struct xp_tree *tree,
                  void (*visit)(void *context, uint32_t node, bool is_entering), void *context);

/** The frame that marks where a stack was cut off, such as [cut: size limit], or NULL. */
const char *xp_cut_label(struct xp_profile *profile, uint8_t end);

static inline bool xp_stack_is_in_xen(const struct xp_recording *recording, uint32_t stack)
{
	return xp_frame_at(recording, xp_stack_at(recording, stack)->frame)->layer ==
	       XENPROF_LAYER_XEN;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// A call tree with counts of samples on its nodes, as a page holds it.
#pragma once

#include "lib/view/tree.h"
#include "pp/html/columns.h"

#define XP_KIND_MERGED XP_NR_KINDS

/** The samples of one stack and one account. A group that is only on the bill has node 0. */
struct xp_group {
	uint32_t node, account;
	uint64_t samples;
};

/** The samples of a group in one slice of time. */
struct xp_cell_count {
	uint32_t group, slice;
	uint64_t samples;
};

/** What merging has hidden of a function. */
enum xp_hidden {
	XP_HIDDEN_OWN = 1,
	XP_HIDDEN_TOTAL = 2,
	XP_HIDDEN_CALLERS = 4
};

struct xp_first_pair {
	uint32_t second, id;
};

/** Finds what was added under a key of two numbers. */
struct xp_pair_index {
	XP_ARRAY(struct xp_first_pair) firsts; // by the first number
	struct xp_intern others;
	XP_ARRAY(uint32_t) other_ids;
};

struct xp_stacks {
	struct xp_tree tree; // only its nodes; the functions are the page's
	XP_ARRAY(struct xp_group) groups;
	struct xp_pair_index node_index, group_index;
	XP_ARRAY(struct xp_cell_count) cells;
	uint64_t threshold; // frames with fewer samples may have been merged; 0 if none was
	uint8_t *hidden;    // by function: enum xp_hidden. NULL if nothing was merged
};

struct xp_stacks *xp_stacks_new(void);
void xp_stacks_drop(struct xp_stacks **stacks);

/** Add @group's samples to those of its node and account. Returns their id, from 1. */
uint32_t xp_stacks_add(struct xp_stacks *stacks, struct xp_group group);
/** The child of @parent that is @function. All of the nodes must have been made by this. */
uint32_t xp_stacks_child(struct xp_stacks *stacks, uint32_t parent, uint32_t function);

static inline const struct xp_group *xp_group_at(const struct xp_stacks *stacks, uint32_t id)
{
	return &stacks->groups.items[id - 1];
}

/**
 * Add the columns of @table: nodes in depth-first order, groups by node, and cells by group.
 * Functions are numbered as @used meets them.
 */
void xp_stacks_encode(const struct xp_stacks *stacks, const char *table, struct xp_intern *used,
                      struct xp_page_columns *columns);

// SPDX-License-Identifier: GPL-3.0-or-later
// A profile as pprof and OTLP have it: distinct stacks of addresses, each with labels and an
// amount.
#pragma once

#include "lib/view/tree.h"

#define XP_MAX_GROUP_LABELS 8

struct xp_group {
	struct xp_amount amount;
	uint32_t domain, node, labels;
};

struct xp_groups {
	struct xp_profile *profile;
	struct xp_tree *tree; // each of its functions is one address, or a mark
	const char *const *keys;
	size_t nr_keys;
	struct xp_intern label_sets;
	struct xp_group *items; // those of a domain lie together
	size_t count;
};

/** Where a function of the tree lies. Strings are labels. */
struct xp_code_place {
	const char *build_id;
	uint64_t address; // 0 for a mark
	bool is_windows;
};

/**
 * @keys are the names of those that label a stack, and must outlive the result. With no keys, the
 * container and the process are frames instead.
 */
struct xp_groups *xp_groups_new(struct xp_profile *profile, const char *const *keys,
                                size_t nr_keys);
void xp_groups_drop(struct xp_groups **groups);

/** One for each key. It is xp_no_label if it does not apply, or is not known. */
static inline const char *const *xp_group_labels(const struct xp_groups *groups,
                                                 const struct xp_group *group)
{
	return xp_intern_key(&groups->label_sets, group->labels);
}

/** Its functions, the innermost first. Returns how many: at most XP_MAX_PATH_LENGTH. */
size_t xp_group_stack(const struct xp_groups *groups, const struct xp_group *group,
                      uint32_t *functions);
struct xp_code_place xp_place_of(const struct xp_groups *groups, uint32_t function);
/** When the profile begins, by the clock, or 0 if that is not known. */
uint64_t xp_groups_start_unix_ns(const struct xp_groups *groups);

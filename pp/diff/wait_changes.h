// SPDX-License-Identifier: GPL-3.0-or-later
// What changed in the waits from one recording to another.
#pragma once

#include "lib/view/table.h"
#include "lib/view/waits/rows.h"

#define XP_WAIT_CHANGES_UNIT "ms of waiting per second"

struct xp_wait_changes {
	struct xp_table *table; // the caller drops it
	size_t nr_real;
	double before, after; // in all
};

/** @profiles are before and after, and both have waits. Small changes are left out unless @all. */
struct xp_wait_changes xp_compare_waits(struct xp_profile *const *profiles,
                                        struct xp_wait_grouping grouping, bool all);

// SPDX-License-Identifier: GPL-3.0-or-later
// An amount that is earned over time, and that can be saved up to a limit.
#pragma once

#include "lib/util/base.h"

struct xp_budget {
	int64_t left; // below 0 after overspending
	int64_t limit, per_second;
	uint64_t earned_ns; // until when
};

/** It starts full. */
static inline struct xp_budget xp_budget_new(int64_t limit, int64_t per_second)
{
	return (struct xp_budget){ .left = limit,
		                   .limit = limit,
		                   .per_second = per_second,
		                   .earned_ns = xp_monotonic_ns() };
}

/** Add what time has earned, and @amount, which may be negative. Returns what is left. */
static inline int64_t xp_budget_add(struct xp_budget *budget, int64_t amount)
{
	const uint64_t ms = (xp_monotonic_ns() - budget->earned_ns) / XP_NS_PER_MS;

	budget->earned_ns += ms * XP_NS_PER_MS;
	budget->left += (int64_t)ms * budget->per_second / 1000;
	budget->left = XP_MIN(XP_MIN(budget->left, budget->limit) + amount, budget->limit);
	return budget->left;
}

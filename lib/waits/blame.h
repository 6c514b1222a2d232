// SPDX-License-Identifier: GPL-3.0-or-later
// Sharing a wait among those who held the CPU meanwhile.
#pragma once

#include "lib/waits/schedule.h"

/** How far back the wait of a stint may reach. This bounds a reader's work. */
#define XP_MAX_STINTS_IN_WAIT 64

typedef void xp_wait_fn(void *context, const struct xp_wait *wait);

/** A vCPU's wait, or the part of one that has not been told of yet. */
struct xp_unblamed_wait {
	uint64_t from_us, to_us; // it was runnable between these
	uint64_t capped_us;      // and held by its cap for this long before
	uint64_t length_us;      // of the whole wait if it has ended, else 0
	uint32_t domain;
	uint16_t vcpu, cpu;
	enum xp_thief_kind idle_is; // who is to blame while the CPU is idle
};

/** A CPU's stints, in order. What it did before known_from_us is unknown. */
struct xp_cpu_stints {
	const struct xp_stint *first, *end;
	uint64_t known_from_us;
};

/** Give @take a row for each thief. The last of @stints must start before the wait ends. */
void xp_blame(const struct xp_unblamed_wait *wait, const struct xp_cpu_stints *stints,
              xp_wait_fn *take, void *context);

/** Give @take every wait of @schedule, including those that its stints tell of. */
void xp_schedule_waits(const struct xp_schedule *schedule, xp_wait_fn *take, void *context);

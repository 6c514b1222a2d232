// SPDX-License-Identifier: GPL-3.0-or-later
// Sharing a wait among those who held the CPU meanwhile.
#pragma once

#include "lib/waits/schedule.h"

/** How far back the wait of a stint may reach. This bounds a reader's work. */
#define XP_MAX_STINTS_IN_WAIT 64

typedef void xp_wait_fn(void *context, const struct xp_wait *wait);

/** Give @take every wait of @schedule, including those that its stints tell of. */
void xp_schedule_waits(const struct xp_schedule *schedule, xp_wait_fn *take, void *context);

// SPDX-License-Identifier: GPL-3.0-or-later
// Having Xen count, and following the domains that come and go meanwhile.
#pragma once

#include <xenevtchn.h>

#include "coordinator/stat/figures.h"
#include "coordinator/xen/host.h"

struct xp_counting {
	const struct xp_host *host;
	xenevtchn_handle *channel; // whose end tells Xen to stop
	uint64_t id;
	uint64_t start_ns; // in Xen's time
	uint64_t lost, lost_before;
	uint32_t room, most_room; // in vCPUs
	struct xp_stat_interval interval;
};

/** Load the sampler if need be, and prepare to count the hardware @events, which may be NULL. */
XP_RESULT xp_counting_open(const struct xp_host *host, const char *const *events,
                           struct xp_counting **out);
/** Xen is as it was when this returns. */
void xp_counting_drop(struct xp_counting **counting);

XP_RESULT xp_counting_start(struct xp_counting *counting);
/** Name new domains and make room for them. Call it about twice a second. */
XP_RESULT xp_counting_follow_domains(struct xp_counting *counting);
/** Bring the interval up to now. */
XP_RESULT xp_counting_read(struct xp_counting *counting);
void xp_counting_next_interval(struct xp_counting *counting);

// SPDX-License-Identifier: GPL-3.0-or-later
// Turning Xen's system time into this kernel's, with bounds on the error.
#pragma once

#include <time.h>

#include "lib/perf/ring.h"
#include "lib/process/time_bounds.h"

/** It starts as zeros. Its bounds are readings of xp_guest_now(). */
struct xp_guest_clock {
	bool is_set;
	bool is_exact; // it was read by the driver
	bool is_own;   // the samples are perf's, and need no turning
	uint64_t xen_ns;
	struct xp_time_bounds when; // of xen_ns
};

/** The clock that stamps side-band records. */
static inline uint64_t xp_guest_now(void)
{
	return xp_perf_now();
}

/** How long ago one of a file's times was, by the wall clock. Negative if that is in the future. */
int64_t xp_file_age_ns(struct timespec stamp);

/** Learn that Xen's clock read @xen_ns at some moment in @when. */
void xp_guest_clock_observe(struct xp_guest_clock *clock, uint64_t xen_ns,
                            struct xp_time_bounds when);
struct xp_time_bounds xp_guest_clock_convert(const struct xp_guest_clock *clock, uint64_t xen_ns);

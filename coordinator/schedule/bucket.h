// SPDX-License-Identifier: GPL-3.0-or-later
// The token bucket that bounds how much of the schedule a recording keeps whole.
#pragma once

#include "lib/waits/merge.h"

struct xp_schedule_bounds {
	uint32_t nr_cpus;
	uint64_t rate;      // of stints that are kept, for each CPU and second
	uint64_t max_bytes; // of the recording, or 0
};

/** Free merging.rows.items at the end. */
struct xp_schedule_bucket {
	double rows_per_us, burst_rows, tokens;
	size_t most_merged_rows;
	struct xp_merging merging;
};

/** @period_ns is the samples', or 0. */
struct xp_schedule_bucket xp_schedule_bucket_for(const struct xp_schedule_bounds *bounds,
                                                 uint64_t period_ns);
/** @schedule if the bucket can pay for it, or else its merged waits, valid until the next call. */
struct xp_schedule xp_bound_schedule(struct xp_schedule_bucket *bucket,
                                     const struct xp_schedule *schedule);

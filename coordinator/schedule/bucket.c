// SPDX-License-Identifier: GPL-3.0-or-later
// The token bucket that bounds how much of the schedule a recording keeps whole.
#include "coordinator/schedule/bucket.h"

// So that a short recording of the busiest host is whole.
#define BURST_ROWS XP_MAX_SPAN_ROWS
#define LEAST_CPUS 8 // a smaller host has the merged rows of so many
// A row takes up to 8 bytes, and a span should not fill more than a 16th of a bounded file.
#define FILE_BYTES_PER_ROW 128

/** With no stints and few samples, as in a history, waits would be most of the file. */
static uint64_t merged_rows_per_cpu(const struct xp_schedule_bounds *bounds, uint64_t period_ns)
{
	if (bounds->rate || !period_ns)
		return XP_MERGED_ROWS_PER_CPU;
	return XP_MIN(XP_MERGED_ROWS_PER_CPU, XP_NS_PER_S / period_ns / 2 + 1);
}

struct xp_schedule_bucket xp_schedule_bucket_for(const struct xp_schedule_bounds *bounds,
                                                 uint64_t period_ns)
{
	const uint64_t fitting = bounds->max_bytes / FILE_BYTES_PER_ROW ?: BURST_ROWS;
	const uint64_t merged =
		merged_rows_per_cpu(bounds, period_ns) * XP_MAX(LEAST_CPUS, bounds->nr_cpus);
	const double burst_rows = bounds->rate ? (double)XP_MIN(fitting, BURST_ROWS) : 0;

	return (struct xp_schedule_bucket){
		.rows_per_us = (double)bounds->rate * bounds->nr_cpus / 1e6,
		.burst_rows = burst_rows,
		.tokens = burst_rows,
		.most_merged_rows = XP_MIN(merged, fitting),
	};
}

struct xp_schedule xp_bound_schedule(struct xp_schedule_bucket *bucket,
                                     const struct xp_schedule *schedule)
{
	const double rows = (double)(schedule->nr_stints + schedule->nr_waits);

	bucket->tokens +=
		bucket->rows_per_us * (double)(schedule->span.to_us - schedule->span.from_us);
	bucket->tokens = XP_MIN(bucket->tokens, bucket->burst_rows);
	if (rows > bucket->tokens)
		return xp_merge_schedule(schedule, bucket->most_merged_rows, &bucket->merging);
	bucket->tokens -= rows;
	return *schedule;
}

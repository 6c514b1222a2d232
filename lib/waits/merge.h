// SPDX-License-Identifier: GPL-3.0-or-later
// Merging a busy span's waits into few rows.
#pragma once

#include "lib/waits/schedule.h"

#define XP_MERGED_ROWS_PER_CPU 128

/** What one span's merging leaves for the next. All zeros is ready; free rows.items at the end. */
struct xp_merging {
	xp_wait_array rows;
	unsigned int level; // of detail, at which to start
	uint64_t random;
};

/**
 * A schedule with no stints, and with the same time and count for each domain and thief. The
 * longest wait of each stays as it was. Lengths, and then vCPUs, are told apart less and less until
 * there are at most @most_rows, or two for each domain and thief. The result is valid until the
 * next call.
 */
struct xp_schedule xp_merge_schedule(const struct xp_schedule *schedule, size_t most_rows,
                                     struct xp_merging *merging);

// SPDX-License-Identifier: GPL-3.0-or-later
// Merging a busy span's waits into few rows.
#pragma once

#include "lib/waits/schedule.h"

/**
 * Append to @out rows with the same time and count for each domain and thief as @schedule's, and
 * with the longest wait of each as it was. Lengths, and then vCPUs, are told apart less and less
 * until there are at most @most_rows, or two for each domain and thief. @random is any nonzero
 * seed, and is advanced.
 */
void xp_merge_waits(const struct xp_schedule *schedule, size_t most_rows, uint64_t *random,
                    xp_wait_array *out);

// SPDX-License-Identifier: GPL-3.0-or-later
// What accounting.c keeps, and vcpu_times.c works from.
#pragma once

#include "lib/profile/profile.h"

/** Only the readings on each side of a bound are kept, and the first and the last. */
struct reading {
	uint64_t time_ns, lost_weight;
	size_t rank;                         // how many bounds are before it
	XP_ARRAY(struct xp_vcpu_time) vcpus; // in the recording's order
	// The weight of the samples from here to the next reading, if a bound may lie between.
	XP_ARRAY(uint64_t) of_domain;
	struct xp_intern cells;
	XP_ARRAY(uint64_t) of_cell;
};

struct cell {
	uint32_t interval, domain;
};

struct later_weight {
	uint64_t interval;
	uint64_t of_event[XENPROF_MAX_EVENTS];
};

/** One domain's samples after its last accounting. */
struct tally {
	uint64_t accounted_until_ns;
	XP_ARRAY(struct later_weight) later;
};

struct xp_accounting {
	bool is_whole;                // no reading is needed but the last
	uint64_t start_ns;            // of the recording, unless is_whole
	XP_ARRAY(uint64_t) bounds_ns; // of the intervals, on the samples' clock
	size_t recent_interval, recent_reading;
	uint64_t seen_ns; // the time of the last totals that were taken
	XP_ARRAY(struct reading) readings;
	uint64_t kept_bytes;
	XP_ARRAY(struct tally) tallies; // by domain
};

/** The last reading that is not after @time_ns, or the first. */
size_t xp_reading_at(const struct xp_accounting *accounting, uint64_t time_ns);
void xp_reading_take(struct reading *reading, const struct xp_recording *recording,
                     uint64_t time_ns);
/** The place for @interval in a tally, which is in order of intervals. */
size_t xp_tally_index(const struct tally *tally, uint32_t interval);

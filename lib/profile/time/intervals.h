// SPDX-License-Identifier: GPL-3.0-or-later
// Cutting time into the intervals of a series.
#pragma once

#include "lib/recording/index/clock.h"
#include "lib/util/error.h"

#define XP_MAX_INTERVALS (1 << 18)
/** The intervals of a recording's summary, which begin at multiples of this since 1970. */
#define XP_SUMMARY_STEP_NS (5 * XP_NS_PER_S)

/** How a series is cut. All zeros is no series. */
struct xp_grid {
	bool is_wanted;
	bool wants_peaks;   // if the length of a row is left to us, cut each into shorter intervals
	uint64_t row_ns;    // or 0, until it is chosen
	uint64_t step_ns;   // of an interval. It divides @row_ns
	uint64_t origin_ns; // a time at which a row begins
	bool counts_seconds; // its times are since the session's start, and not since 1970
};

struct xp_time_step {
	uint64_t shown_ns;   // where it begins on the grid
	struct xp_span span; // the part that is in scope, on the samples' clock
	uint64_t covered_ns; // how much of it was recorded
};

typedef XP_ARRAY(struct xp_time_step) xp_time_steps;

/** Choose what is still open in @grid, for the times in @shown. */
XP_RESULT xp_grid_settle(struct xp_grid *grid, struct xp_span shown);
/** The last multiple of @length_ns from the grid's origin that is not after @shown_ns. */
uint64_t xp_grid_floor(const struct xp_grid *grid, uint64_t length_ns, uint64_t shown_ns);
/** Cut @span where @clock passes a line of the grid. A clock that steps back passes one twice. */
XP_RESULT xp_grid_cut(const struct xp_grid *grid, const struct xp_clock *clock, struct xp_span span,
                      xp_time_steps *out);

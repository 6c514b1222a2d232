// SPDX-License-Identifier: GPL-3.0-or-later
// The time of day, against the samples' clock. The first drifts and steps, and the second does not.
#pragma once

#include "lib/util/base.h"

struct xp_clock_step {
	uint64_t from_ns;   // on the samples' clock. The first step also holds for all before it
	uint64_t offset_ns; // added to such a time, modulo 2^64, it gives the time since 1970
};

/** All zeros is a clock that was never read. */
struct xp_clock {
	XP_ARRAY(struct xp_clock_step) steps;
};

/** Add a step, if it is later than the last and has another offset. */
void xp_clock_add(struct xp_clock *clock, struct xp_clock_step step);

// These need a clock with a step.
/** The step that holds at @time_ns. */
const struct xp_clock_step *xp_clock_step_at(const struct xp_clock *clock, uint64_t time_ns);
/** When the next step begins, or UINT64_MAX. */
uint64_t xp_clock_step_end(const struct xp_clock *clock, const struct xp_clock_step *step);

/** From @from_ns up to, but not including, @to_ns. It is empty unless the second is later. */
struct xp_span {
	uint64_t from_ns, to_ns;
};

static inline uint64_t xp_span_ns(struct xp_span span)
{
	return span.to_ns > span.from_ns ? span.to_ns - span.from_ns : 0;
}

static inline struct xp_span xp_span_overlap(struct xp_span a, struct xp_span b)
{
	return (struct xp_span){ XP_MAX(a.from_ns, b.from_ns), XP_MIN(a.to_ns, b.to_ns) };
}

/** The least span that holds both. */
struct xp_span xp_span_join(struct xp_span a, struct xp_span b);

/** From the earliest to the latest time that the clock showed during @span. */
struct xp_span xp_clock_shown(const struct xp_clock *clock, struct xp_span span);
/** The part of @span from when the clock first showed a time in @shown, to when it last did. */
struct xp_span xp_clock_find(const struct xp_clock *clock, struct xp_span span,
                             struct xp_span shown);

/** Follows a clock whose readings may each have been delayed. All zeros is ready. */
struct xp_clock_tracker {
	uint64_t offset_ns; // 0 until the first reading
	uint64_t doubted_ns;
};

void xp_clock_track(struct xp_clock_tracker *tracker, uint64_t time_ns, uint64_t unix_ns);

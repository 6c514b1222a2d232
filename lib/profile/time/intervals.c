// SPDX-License-Identifier: GPL-3.0-or-later
// Cutting time into the intervals of a series.
#include "lib/profile/time/intervals.h"

#include "lib/profile/time/clock_text.h"

#define USUAL_ROWS 60
#define USUAL_INTERVALS 20000
#define DAY_MS 86400000

static const uint32_t round_lengths_ms[] = {
	100,    200,    500,    1000,   2000,    5000,    10000,   15000,    30000,    60000,
	120000, 300000, 600000, 900000, 1800000, 3600000, 7200000, 21600000, 43200000, DAY_MS,
};

/** The shortest that cuts @whole_ns into at most @count, from @least_ns up, and divides @row_ns. */
static uint64_t round_length(uint64_t whole_ns, uint64_t count, uint64_t least_ns, uint64_t row_ns)
{
	for (size_t i = 0; i < XP_COUNT(round_lengths_ms); i++) {
		const uint64_t ns = round_lengths_ms[i] * XP_NS_PER_MS;

		// A recording of a minute is a little longer than that.
		if (ns >= least_ns && whole_ns / ns <= count && row_ns % ns == 0)
			return ns;
	}
	return row_ns ?: (whole_ns / count / (DAY_MS * XP_NS_PER_MS) + 1) * DAY_MS * XP_NS_PER_MS;
}

static struct xp_error *too_many_intervals(uint64_t whole_ns)
{
	XP_AUTO_FREE char *length = xp_duration_text(round_length(whole_ns, USUAL_INTERVALS, 0, 0));

	return xp_error_remedy(xp_error_new(XP_ERR_LIMIT, "a series can have at most %d intervals",
	                                    XP_MAX_INTERVALS),
	                       "give a shorter --time, or an --interval of %s", length);
}

struct xp_error *xp_grid_settle(struct xp_grid *grid, struct xp_span shown)
{
	const uint64_t whole_ns = xp_span_ns(shown);
	const bool is_chosen = grid->row_ns;

	if (!grid->is_wanted || grid->step_ns)
		return NULL;
	// Xen's accounting is read once a second, so shorter rows are for short times alone.
	if (!is_chosen)
		grid->row_ns = round_length(whole_ns, USUAL_ROWS,
		                            whole_ns >= 5 * XP_NS_PER_S ? XP_NS_PER_S : 0, 0);
	grid->step_ns =
		!is_chosen && grid->wants_peaks
			? round_length(whole_ns, USUAL_INTERVALS, XP_SUMMARY_STEP_NS, grid->row_ns)
			: grid->row_ns;
	if (grid->counts_seconds) {
		grid->origin_ns = shown.from_ns;
	} else {
		// Hours and days begin when the local ones do.
		const long east_s = xp_zone_offset(shown.from_ns / XP_NS_PER_S);

		grid->origin_ns = DAY_MS * XP_NS_PER_MS - east_s * XP_NS_PER_S;
	}
	return whole_ns / grid->step_ns + 2 > XP_MAX_INTERVALS ? too_many_intervals(whole_ns)
	                                                       : NULL;
}

uint64_t xp_grid_floor(const struct xp_grid *grid, uint64_t length_ns, uint64_t shown_ns)
{
	const uint64_t past_ns =
		(shown_ns % length_ns + length_ns - grid->origin_ns % length_ns) % length_ns;

	return shown_ns - past_ns;
}

struct xp_error *xp_grid_cut(const struct xp_grid *grid, const struct xp_clock *clock,
                             struct xp_span span, xp_time_steps *out)
{
	for (uint64_t now_ns = span.from_ns, end_ns; now_ns < span.to_ns; now_ns = end_ns) {
		const struct xp_clock_step *step = xp_clock_step_at(clock, now_ns);
		const uint64_t shown_ns = now_ns + step->offset_ns;
		const uint64_t floor_ns = xp_grid_floor(grid, grid->step_ns, shown_ns);
		const uint64_t left_ns = grid->step_ns - (shown_ns - floor_ns);

		end_ns = XP_MIN(span.to_ns, xp_clock_step_end(clock, step));
		end_ns = now_ns + XP_MIN(end_ns - now_ns, left_ns);
		if (!out->count || out->items[out->count - 1].shown_ns != floor_ns)
			XP_PUSH(out, (struct xp_time_step){ .shown_ns = floor_ns,
			                                    .span.from_ns = now_ns });
		if (out->count > XP_MAX_INTERVALS)
			return too_many_intervals(xp_span_ns(span));
		out->items[out->count - 1].span.to_ns = end_ns;
		out->items[out->count - 1].covered_ns += end_ns - now_ns;
	}
	return NULL;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Finding the time that a scope asks for in one recording.
#include "lib/profile/time/scope.h"

static struct xp_span recorded_span(const struct xp_recording *recording)
{
	return (struct xp_span){ recording->start_ns, recording->end_ns };
}

/** Seconds count from the session's start, which a trim does not move. */
static struct xp_error *find_seconds(const struct xp_profile *profile, struct xp_span *out)
{
	const struct xp_recording *recording = profile->recording;
	const struct xp_span seconds = profile->scope.period.span;
	const uint64_t origin_ns = recording->session.start_ns;
	const uint64_t trimmed_ns = recording->start_ns - origin_ns;
	const uint64_t length_ns = recording->end_ns - origin_ns;

	if (seconds.from_ns > length_ns)
		return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND, "%s is only %.3f s long",
		                                    profile->path, (double)length_ns / XP_NS_PER_S),
		                       "give --time in seconds since its start, or as clock times");
	if (seconds.to_ns <= trimmed_ns)
		return xp_error_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, "the first %.3f s of %s were given up",
		                     (double)trimmed_ns / XP_NS_PER_S, profile->path),
			"give a --time between %.3f and %.3f", (double)trimmed_ns / XP_NS_PER_S,
			(double)length_ns / XP_NS_PER_S);
	out->from_ns = origin_ns + XP_MAX(seconds.from_ns, trimmed_ns);
	out->to_ns = seconds.to_ns > length_ns ? UINT64_MAX : origin_ns + seconds.to_ns;
	return NULL;
}

static struct xp_error *find_period(const struct xp_profile *profile, struct xp_span *out)
{
	const struct xp_recording *recording = profile->recording;
	const struct xp_period *period = &profile->scope.period;
	const struct xp_span whole = recorded_span(recording);
	struct xp_span shown;

	if (period->kind == XP_PERIOD_SECONDS)
		return find_seconds(profile, out);
	if (period->kind == XP_PERIOD_LAST) {
		*out = (struct xp_span){ whole.to_ns - XP_MIN(period->length_ns, xp_span_ns(whole)),
			                 UINT64_MAX };
		return NULL;
	}
	if (period->kind == XP_PERIOD_TYPED && !recording->session.start_unix_ns)
		return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND,
		                                    "%s does not say when it was recorded",
		                                    profile->path),
		                       "give --time in seconds since its start, such as 1.5-3");
	XP_TRY(xp_period_resolve(period, profile->path, xp_clock_shown(&recording->clock, whole),
	                         &shown));
	*out = xp_clock_find(&recording->clock, whole, shown);
	if (!xp_span_ns(*out))
		return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND,
		                                    "the clock of %s was stepped past that time",
		                                    profile->path),
		                       "give a wider --time");
	// The last sample may be at the very end.
	out->to_ns = out->to_ns == whole.to_ns ? UINT64_MAX : out->to_ns;
	return NULL;
}

struct xp_error *xp_scope_cut_intervals(struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;
	struct xp_grid *grid = &profile->scope.grid;
	struct xp_clock_step origin = { .offset_ns = -recording->session.start_ns };
	const struct xp_clock seconds = { .steps = { .items = &origin, .count = 1 } };
	const struct xp_clock *clock = grid->counts_seconds ? &seconds : &recording->clock;
	const struct xp_span span = xp_profile_span(profile);

	XP_TRY(xp_grid_settle(grid, xp_clock_shown(clock, span)));
	XP_TRY(xp_grid_cut(grid, clock, span, &profile->intervals));
	if (profile->intervals.count)
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_NOT_FOUND, "%s has no length of time there", profile->path),
		"give an earlier --time");
}

struct xp_error *xp_scope_settle(struct xp_profile *profile)
{
	struct xp_recording *recording = profile->recording;
	struct xp_scope *scope = &profile->scope;
	struct xp_span span = { 0 };

	if (!scope->window.is_set && !scope->period.kind && !scope->grid.is_wanted &&
	    !scope->is_part)
		return NULL;
	XP_TRY(xp_recording_measure(recording, scope->forgives_damage));
	if (recording->end_ns == recording->start_ns &&
	    (scope->period.kind || scope->grid.is_wanted))
		return xp_error_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, "%s has no times", profile->path),
			"ask for all of it, or import the text of `perf script -F +time`");
	if (scope->period.kind) {
		XP_TRY(find_period(profile, &span));
		scope->window = (struct xp_window){
			.is_set = !scope->is_part || span.from_ns > recording->start_ns ||
			          span.to_ns < UINT64_MAX,
			.from_ns = span.from_ns - recording->start_ns,
			.to_ns = span.to_ns == UINT64_MAX ? UINT64_MAX
			                                  : span.to_ns - recording->start_ns,
		};
	}
	if (!scope->is_part)
		scope->grid.counts_seconds = scope->period.kind == XP_PERIOD_SECONDS ||
		                             !recording->session.start_unix_ns;
	return scope->grid.is_wanted ? xp_scope_cut_intervals(profile) : NULL;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// The time of day, against the samples' clock.
#include "lib/recording/index/clock.h"

#include "lib/util/sort.h"

#define TOLERANCE_NS ((int64_t)(100 * XP_NS_PER_MS))

void xp_clock_add(struct xp_clock *clock, struct xp_clock_step step)
{
	const struct xp_clock_step *steps = clock->steps.items;
	const size_t count = clock->steps.count;

	if (!count || (step.from_ns > steps[count - 1].from_ns &&
	               step.offset_ns != steps[count - 1].offset_ns))
		XP_PUSH(&clock->steps, step);
}

const struct xp_clock_step *xp_clock_step_at(const struct xp_clock *clock, uint64_t time_ns)
{
	const struct xp_clock_step *steps = clock->steps.items;
	const size_t begun = xp_count_up_to(steps, clock->steps.count, sizeof(*steps), time_ns);

	return &steps[begun ? begun - 1 : 0];
}

uint64_t xp_clock_step_end(const struct xp_clock *clock, const struct xp_clock_step *step)
{
	return step + 1 < clock->steps.items + clock->steps.count ? step[1].from_ns : UINT64_MAX;
}

struct xp_span xp_span_join(struct xp_span a, struct xp_span b)
{
	if (!xp_span_ns(a) || !xp_span_ns(b))
		return xp_span_ns(a) ? a : b;
	return (struct xp_span){ XP_MIN(a.from_ns, b.from_ns), XP_MAX(a.to_ns, b.to_ns) };
}

static struct xp_span shifted(struct xp_span span, uint64_t offset_ns)
{
	return (struct xp_span){ span.from_ns + offset_ns, span.to_ns + offset_ns };
}

/** Take from the start of @rest the part that has one offset. Returns what the clock showed. */
static struct xp_span take_step(const struct xp_clock *clock, struct xp_span *rest,
                                uint64_t *offset_ns)
{
	const struct xp_clock_step *step = xp_clock_step_at(clock, rest->from_ns);
	const struct xp_span part = { rest->from_ns,
		                      XP_MIN(rest->to_ns, xp_clock_step_end(clock, step)) };

	rest->from_ns = part.to_ns;
	*offset_ns = step->offset_ns;
	return shifted(part, step->offset_ns);
}

struct xp_span xp_clock_shown(const struct xp_clock *clock, struct xp_span span)
{
	uint64_t offset_ns;
	struct xp_span shown = take_step(clock, &span, &offset_ns);

	while (xp_span_ns(span))
		shown = xp_span_join(shown, take_step(clock, &span, &offset_ns));
	return shown;
}

struct xp_span xp_clock_find(const struct xp_clock *clock, struct xp_span span,
                             struct xp_span shown)
{
	struct xp_span found = { 0 };

	for (uint64_t offset_ns; xp_span_ns(span);) {
		const struct xp_span part =
			xp_span_overlap(take_step(clock, &span, &offset_ns), shown);

		if (xp_span_ns(part))
			found = xp_span_join(found, shifted(part, -offset_ns));
	}
	return found;
}

/** A delay can only make the clock look ahead, so a step forward must be seen twice. */
void xp_clock_track(struct xp_clock_tracker *tracker, uint64_t time_ns, uint64_t unix_ns)
{
	const uint64_t offset_ns = unix_ns - time_ns, doubted_ns = tracker->doubted_ns;
	const int64_t ahead_ns = (int64_t)(offset_ns - tracker->offset_ns);

	tracker->doubted_ns = 0;
	if (!tracker->offset_ns || ahead_ns < -TOLERANCE_NS)
		tracker->offset_ns = offset_ns;
	else if (ahead_ns > TOLERANCE_NS && doubted_ns)
		tracker->offset_ns = (int64_t)(offset_ns - doubted_ns) < 0 ? offset_ns : doubted_ns;
	else if (ahead_ns > TOLERANCE_NS)
		tracker->doubted_ns = offset_ns;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// The hardware events that `stat` counts, on the counters that are free.
#include "coordinator/stat/hardware.h"

#include <glib.h>

#include "coordinator/sources/event_constraints.h"
#include "coordinator/xen/sampler.h"

#define USUAL_EVENTS "cycles,instructions,cache-misses"

/** A session takes the lowest counter that it can, so that one is left to it where possible. */
static struct xp_error *place(struct xp_stat_events *events, const struct xenprof_pmu *pmu)
{
	struct xenprof_pmu higher = *pmu;

	higher.free_counters &= higher.free_counters - 1;
	XP_AUTO(xp_error) crowded = xp_events_place(events->items, events->nr_counted, &higher);

	return crowded ? xp_events_place(events->items, events->nr_counted, pmu) : NULL;
}

static struct xp_error *parse(char *name, const struct xenprof_info *info,
                              struct xp_event_choice *out)
{
	XP_TRY(xp_event_parse(g_strstrip(name), 1, info, out));
	if (out->counter.flags & XENPROF_COUNTER_SKIP_ALL)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "'%s' cannot be counted by layer", name),
			"leave the layers out, or sample it with `xenprof record -e`");
	return NULL;
}

struct xp_error *xp_stat_plan_events(const char *const *names, const struct xenprof_info *info,
                                     struct xp_stat_events *out)
{
	g_autofree char *list = names ? g_strjoinv(",", (char **)names) : g_strdup(USUAL_EVENTS);
	g_auto(GStrv) words = g_strsplit(list, ",", 0);
	XP_AUTO(xp_error) unusable = xp_sampler_check_counters(info);

	out->count = g_strv_length(words);
	if (!out->count || out->count > XENPROF_STAT_EVENTS)
		return xp_error_remedy(
			xp_error_new(XP_ERR_LIMIT, "cannot count %u events at once", out->count),
			"give from 1 to %u", XENPROF_STAT_EVENTS);
	for (uint32_t i = 0; i < out->count; i++) {
		XP_TRY(parse(words[i], info, &out->items[i]));
		for (uint32_t earlier = 0; earlier < i; earlier++)
			if (out->items[earlier].counter.config == out->items[i].counter.config)
				return xp_error_remedy(
					xp_error_new(XP_ERR_USAGE, "'%s' is given twice", words[i]),
					"give each event once");
	}
	if (unusable && names)
		return xp_error_remedy(XP_TAKE(unusable), "leave -e out, and see `xenprof check`");
	if (unusable) {
		out->reason = XP_TAKE(unusable->message);
		return NULL;
	}
	for (out->nr_counted = out->count;; out->nr_counted--) {
		XP_AUTO(xp_error) error = place(out, &info->pmu);

		if (!error)
			break;
		if (names)
			return xp_error_remedy(XP_TAKE(error),
			                       "give fewer events; a running session and Xen's "
			                       "watchdog each keep a counter");
	}
	if (out->nr_counted < out->count)
		out->reason = xp_format("too few of the CPU's counters are free");
	return NULL;
}

int xp_stat_find_event(const struct xp_stat_events *events, const char *name,
                       const struct xenprof_info *info)
{
	struct xp_event_choice wanted;
	XP_AUTO(xp_error) error = xp_event_parse(name, 1, info, &wanted);

	for (uint32_t i = 0; !error && i < events->count; i++)
		if (events->items[i].counter.config == wanted.counter.config)
			return i;
	return -1;
}

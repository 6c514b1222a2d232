// SPDX-License-Identifier: GPL-3.0-or-later
// What a header says of when a profile was recorded.
#include "lib/view/time/when.h"

#include "lib/profile/time/clock_text.h"

#define GAPS_LISTED 3

static char *local_text(const struct xp_profile *profile, uint64_t time_ns)
{
	return xp_local_time_text(xp_unix_ns(profile->recording, time_ns), false);
}

char *xp_recorded_text(const struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;
	const size_t count = profile->merged.nr_recordings;
	const uint64_t length_ns =
		count ? profile->merged.covered_ns : recording->end_ns - recording->start_ns;
	XP_AUTO_FREE char *from = local_text(profile, recording->start_ns);
	XP_AUTO_FREE char *to = local_text(profile, recording->end_ns);
	GString *text = g_string_new("for an unknown time");

	if (xp_has_times(profile))
		g_string_printf(text, "%.2f s", (double)length_ns / XP_NS_PER_S);
	if (count > 1)
		g_string_append_printf(text, " in %zu files", count);
	if (recording->session.start_unix_ns)
		g_string_append_printf(text, ", from %s%s%s", from, count ? " to " : "",
		                       count ? to : "");
	return g_string_free(text, false);
}

char *xp_window_text(const struct xp_profile *profile, const struct xp_profile *like)
{
	const struct xp_session_info *session = &profile->recording->session;
	const enum xp_period_kind kind = like->scope.period.kind;
	const struct xp_span span = xp_profile_span(profile);

	if (!session->start_unix_ns || kind == XP_PERIOD_SECONDS ||
	    (!kind && profile->scope.window.is_set))
		return xp_format("from %.2f to %.2f s",
		                 (double)(span.from_ns - session->start_ns) / XP_NS_PER_S,
		                 (double)(span.to_ns - session->start_ns) / XP_NS_PER_S);
	XP_AUTO_FREE char *from = local_text(profile, span.from_ns);
	XP_AUTO_FREE char *to = local_text(profile, span.to_ns);

	return xp_format("from %s to %s", from, to);
}

static char *describe_gap(const struct xp_profile *profile, const struct xp_gap *gap)
{
	const bool names_host = profile->merged.nr_hosts > 1;
	XP_AUTO_FREE char *from = local_text(profile, gap->span.from_ns);
	XP_AUTO_FREE char *length = xp_duration_text((xp_span_ns(gap->span) + XP_NS_PER_S / 2) /
	                                             XP_NS_PER_S * XP_NS_PER_S);

	return xp_format("nothing was recorded%s%s for %s from %s%s%s", names_host ? " of " : "",
	                 names_host ? gap->host : "", length, from, *gap->reason ? ": " : "",
	                 gap->reason);
}

void xp_merge_notes(const struct xp_profile *profile, GPtrArray *notes)
{
	const struct xp_merged *merged = &profile->merged;
	uint64_t rest_ns = 0;

	for (size_t i = 0; i < merged->gaps.count; i++)
		if (i < GAPS_LISTED)
			g_ptr_array_add(notes, describe_gap(profile, &merged->gaps.items[i]));
		else
			rest_ns += xp_span_ns(merged->gaps.items[i].span);
	if (rest_ns)
		g_ptr_array_add(notes,
		                xp_format("%zu more gaps take %.0f s; --format=json lists them",
		                          merged->gaps.count - GAPS_LISTED,
		                          (double)rest_ns / XP_NS_PER_S));
	for (size_t i = 0; i < merged->notes.count; i++)
		g_ptr_array_add(notes, xp_format("%s", merged->notes.items[i]));
}

struct json_object *xp_time_json(const struct xp_profile *profile, uint64_t time_ns)
{
	XP_AUTO_FREE char *text = xp_utc_time_text(xp_unix_ns(profile->recording, time_ns));

	return profile->recording->session.start_unix_ns ? json_object_new_string(text) : NULL;
}

struct json_object *xp_gaps_json(const struct xp_profile *profile)
{
	struct json_object *gaps = json_object_new_array();

	for (size_t i = 0; i < profile->merged.gaps.count; i++) {
		const struct xp_gap *gap = &profile->merged.gaps.items[i];
		struct json_object *object = json_object_new_object();

		json_object_object_add(object, "host", json_object_new_string(gap->host));
		json_object_object_add(object, "start", xp_time_json(profile, gap->span.from_ns));
		json_object_object_add(object, "end", xp_time_json(profile, gap->span.to_ns));
		json_object_object_add(object, "reason", json_object_new_string(gap->reason));
		json_object_array_add(gaps, object);
	}
	return gaps;
}

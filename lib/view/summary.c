// SPDX-License-Identifier: GPL-3.0-or-later
// What a reader should know of a recording before its numbers.
#include "lib/view/summary.h"

#include <inttypes.h>
#include <math.h>

#include "lib/view/domain_notes.h"
#include "lib/view/json.h"
#include "lib/view/time/when.h"
#include "lib/view/off_cpu/blocked.h"
#include "lib/view/unnamed.h"

#define NOTABLY_UNOBSERVED 0.1 // of the time

const char *xp_incomplete_note(const struct xp_recording *recording)
{
	if (recording->is_running)
		return "the session is still running; this is what it has written so far";
	if (!recording->is_complete)
		return "the recording was cut short; this is the part that was written";
	return NULL;
}

static void add_part(GString *line, const char *prefix, const char *text)
{
	if (*text)
		g_string_append_printf(line, ", %s%s", prefix, text);
}

/** NAN for an import of text that has no times. */
static double length_ms(const struct xp_profile *profile, uint64_t length_ns)
{
	return xp_has_times(profile) ? (double)length_ns / XP_NS_PER_MS : NAN;
}

static char *describe_host(const struct xp_profile *profile)
{
	const struct xp_session_info *session = &profile->recording->session;
	XP_AUTO_FREE char *when = xp_recorded_text(profile);
	GString *line = g_string_new("Recorded: ");

	g_string_append(line, when);
	add_part(line, "on ", session->host);
	add_part(line, profile->source.is_local ? "a guest of Xen " : "Xen ", session->xen_version);
	if (session->nr_cpus)
		g_string_append_printf(line, ", %u CPU%s", session->nr_cpus,
		                       session->nr_cpus == 1 ? "" : "s");
	return g_string_free(line, false);
}

/** An import's period is only the unit in which perf's own periods are weighed. */
static double mean_weight(const struct xp_profile *profile, uint32_t event)
{
	const struct xp_domain_totals *totals = &profile->domains[1];

	return xp_is_import(profile) && totals->samples[event]
	               ? (double)totals->weight[event] / totals->samples[event]
	               : 1;
}

static char *describe_source(const struct xp_profile *profile)
{
	const struct xp_session_info *session = &profile->recording->session;
	GString *line = g_string_new("Source:   ");

	g_string_append(line, session->source);
	if (*session->source_reason)
		g_string_append_printf(line, " (%s)", session->source_reason);
	for (uint32_t i = 0; i < session->nr_events; i++) {
		const struct xp_event *event = &session->events[i];
		const double weight = mean_weight(profile, i);

		add_part(line, "", event->name);
		if (event->period_ns * weight > 1)
			g_string_append_printf(line, " at %.0f Hz",
			                       XP_NS_PER_S / weight / event->period_ns);
		else if (event->period * weight > 1)
			g_string_append_printf(line, " every %.0f", event->period * weight);
		if (session->nr_events > 1 && profile->selected[i].samples)
			g_string_append(line, " (shown)");
	}
	return g_string_free(line, false);
}

static char *describe_selection(const struct xp_profile *profile)
{
	XP_AUTO_FREE char *range =
		profile->scope.window.is_set ? xp_window_text(profile, profile) : NULL;

	return xp_format(
		"Selected: %" PRIu64 " sample%s%s%s%s", profile->selected[profile->event].samples,
		profile->selected[profile->event].samples == 1 ? "" : "s", range ? " " : "",
		range ?: "", profile->intervals.count ? "" : "; percentages are of the selection");
}

static void add_merge_notes(const struct xp_profile *profile, GPtrArray *lines)
{
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(free);

	xp_merge_notes(profile, notes);
	for (guint i = 0; i < notes->len; i++)
		g_ptr_array_add(lines, xp_format("Note:     %s", (const char *)notes->pdata[i]));
}

/** A history's series comes from its summaries, which have neither frames nor accounting. */
static bool has_details(const struct xp_profile *profile)
{
	return !profile->intervals.count || !profile->merged.nr_recordings;
}

/** Each thread has a period of its own to fill, unless whole CPUs are sampled. */
static void add_short_threads_note(const struct xp_profile *profile, GPtrArray *lines)
{
	const struct xp_event *event = &profile->recording->session.events[profile->event];
	double unobserved = 0;

	for (size_t i = 0; profile->source.follows_processes && i < profile->entries.count; i++)
		if (profile->entries.items[i].layer == XP_LAYER_UNOBSERVED)
			unobserved += profile->entries.items[i].amount.value;
	if (unobserved > NOTABLY_UNOBSERVED * profile->selected[profile->event].value &&
	    !profile->is_filtered)
		g_ptr_array_add(lines,
		                xp_format("Note:     the unobserved time is %sthat of threads "
		                          "which ran for under %.3g ms; "
		                          "--system-wide or a higher -F samples those",
		                          profile->source.misses_kernel ? "the kernel's, and " : "",
		                          (double)event->period_ns / XP_NS_PER_MS));
}

static void add_time_notes(const struct xp_profile *profile, GPtrArray *lines)
{
	const struct xp_amount late = profile->late[profile->event];
	const unsigned int known = xp_known_states(profile);

	if (known & XP_STATE_BIT(XP_UNKNOWN))
		g_ptr_array_add(lines, xp_format("Note:     %s",
		                                 known & XP_STATE_BIT(XP_BLOCKED)
		                                         ? "this older recording lacks the time "
		                                           "that vCPUs were offline "
		                                           "(paused, capped or waiting for QEMU); "
		                                           "it is shown as unknown"
		                                         : "only the sampler tells waiting, "
		                                           "blocked and offline time "
		                                           "apart; here they are unknown"));
	add_short_threads_note(profile, lines);
	if (late.samples)
		g_ptr_array_add(lines,
		                xp_format("Note:     %" PRIu64
		                          " sample%s came late, as when a CPU is "
		                          "stalled; the %.1f ms of delay are shown as unobserved",
		                          late.samples, late.samples == 1 ? "" : "s",
		                          late.value / XP_NS_PER_MS));
	if (profile->unaccounted_ns && xp_is_timed(profile, profile->event))
		g_ptr_array_add(
			lines,
			xp_format("Note:     Xen counted %.1f ms of the CPUs' time for no vCPU, as "
		                  "when their clocks disagree; it is shown as Xen's, unobserved",
		                  profile->unaccounted_ns / XP_NS_PER_MS));
}

static char *describe_samples(const struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;

	if (!xp_knows_loss(profile))
		return xp_format("Samples:  %" PRIu64
		                 " kept; its text does not say how many were lost",
		                 recording->kept);
	return xp_format("Samples:  %" PRIu64 " kept, %" PRIu64 " lost", recording->kept,
	                 recording->totals.lost);
}

GStrv xp_summary_lines(const struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;
	const double trimmed_ns = recording->start_ns - recording->session.start_ns;
	GPtrArray *lines = g_ptr_array_new();

	g_ptr_array_add(lines, describe_host(profile));
	g_ptr_array_add(lines, describe_source(profile));
	g_ptr_array_add(lines, describe_samples(profile));
	xp_shown_lines(profile, lines);
	if (profile->is_filtered)
		g_ptr_array_add(lines, describe_selection(profile));
	if (has_details(profile)) {
		xp_named_by_line(profile, lines);
		xp_unnamed_lines(profile, lines);
	}
	add_merge_notes(profile, lines);
	if (xp_incomplete_note(recording))
		g_ptr_array_add(lines, xp_format("Note:     %s", xp_incomplete_note(recording)));
	if (recording->is_trimmed)
		g_ptr_array_add(lines,
		                xp_format("Note:     the oldest %.1f s were given up, to stay "
		                          "within the size limit",
		                          trimmed_ns / XP_NS_PER_S));
	if (profile->source.pauses_vcpus)
		g_ptr_array_add(
			lines,
			xp_format("Note:     Xen's own time is unobserved, and lies within the "
		                  "domains'; vCPUs were paused for %.1f ms in all",
		                  (double)recording->totals.paused_ns / XP_NS_PER_MS));
	if (has_details(profile))
		add_time_notes(profile, lines);
	xp_domain_note_lines(profile, lines);
	g_ptr_array_add(lines, NULL);
	return (GStrv)g_ptr_array_free(lines, false);
}

void xp_summary_print(const struct xp_profile *profile, FILE *out)
{
	g_auto(GStrv) lines = xp_summary_lines(profile);

	for (char **line = lines; *line; line++)
		fprintf(out, "%s\n", *line);
}

static struct json_object *events_as_json(const struct xp_session_info *session)
{
	struct json_object *events = json_object_new_array();

	for (const struct xp_event *event = session->events;
	     event < session->events + session->nr_events; event++) {
		struct json_object *object = json_object_new_object();

		json_object_object_add(object, "name", json_object_new_string(event->name));
		json_object_object_add(object, "period", json_object_new_uint64(event->period));
		json_object_object_add(object, "period_ns",
		                       json_object_new_uint64(event->period_ns));
		json_object_array_add(events, object);
	}
	return events;
}

void xp_summary_print_json(const struct xp_profile *profile, FILE *out)
{
	const struct xp_recording *recording = profile->recording;
	const struct xp_session_info *session = &recording->session;
	const uint32_t event = profile->event;
	uint64_t samples = 0;

	for (uint32_t i = 0; i < session->nr_events; i++)
		samples += profile->selected[i].samples;
	const struct {
		const char *name;
		struct json_object *value;
	} members[] = {
		{ "source", json_object_new_string(session->source) },
		{ "source_reason", json_object_new_string(session->source_reason) },
		{ "host", json_object_new_string(session->host) },
		{ "xen_version", json_object_new_string(session->xen_version) },
		{ "architecture", json_object_new_string(profile->arch->name) },
		{ "cpus", xp_has_cpus(profile) ? json_object_new_uint64(session->nr_cpus) : NULL },
		{ "events", events_as_json(session) },
		{ "event", json_object_new_string(session->events[event].name) },
		{ "stacks", json_object_new_boolean(session->stacks) },
		{ "complete", json_object_new_boolean(recording->is_complete) },
		{ "running", json_object_new_boolean(recording->is_running) },
		{ "trimmed", json_object_new_boolean(recording->is_trimmed) },
		{ "filtered", json_object_new_boolean(profile->is_filtered) },
		{ "xen_observed", json_object_new_boolean(profile->source.sees_xen) },
		{ "recordings", json_object_new_uint64(profile->merged.nr_recordings ?: 1) },
		{ "start", xp_time_json(profile, recording->start_ns) },
		{ "end", xp_time_json(profile, recording->end_ns) },
		{ "window_start", xp_time_json(profile, xp_profile_span(profile).from_ns) },
		{ "window_end", xp_time_json(profile, xp_profile_span(profile).to_ns) },
		{ "gaps", xp_gaps_json(profile) },
		{ "duration_ms",
		  xp_json_number(length_ms(profile, recording->end_ns - recording->start_ns), 3) },
		{ "window_ms",
		  xp_json_number(length_ms(profile, xp_profile_covered_ns(profile)), 3) },
		{ "paused_ms",
		  xp_json_number((double)recording->totals.paused_ns / XP_NS_PER_MS, 3) },
		{ "taken",
		  xp_knows_loss(profile) ? json_object_new_uint64(recording->totals.taken) : NULL },
		{ "kept", json_object_new_uint64(recording->kept) },
		{ "lost",
		  xp_knows_loss(profile) ? json_object_new_uint64(recording->totals.lost) : NULL },
		{ "late_samples", has_details(profile)
		                          ? json_object_new_uint64(profile->late[event].samples)
		                          : NULL },
		{ "late_ms",
		  has_details(profile)
		          ? xp_json_number(xp_ms(profile, event, profile->late[event].value), 3)
		          : NULL },
		{ "unaccounted_ms",
		  xp_json_number(xp_known_states(profile) ? profile->unaccounted_ns / XP_NS_PER_MS
		                                          : NAN,
		                 3) },
		{ "unnamed", has_details(profile) ? xp_unnamed_json(profile) : NULL },
		{ "samples", json_object_new_uint64(samples) },
		{ "ms", xp_json_number(xp_ms(profile, event, profile->selected[event].value), 3) },
	};

	for (size_t i = 0; i < XP_COUNT(members); i++) {
		fprintf(out, "\"%s\": ", members[i].name);
		xp_json_print(members[i].value, out);
		fputs(",\n", out);
	}
}

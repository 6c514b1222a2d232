// SPDX-License-Identifier: GPL-3.0-or-later
// Loading a profile for an export, and what the formats' headers share.
#include "lib/export/export.h"

#include <inttypes.h>

#include "lib/view/summary.h"

static char *describe_events(const struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;
	GString *text = g_string_new(recording->session.events[profile->event].name);
	const char *separator = "; left out: ";

	for (uint32_t event = 0; event < recording->session.nr_events; event++) {
		uint64_t samples = 0;

		if (event == profile->event)
			continue;
		for (size_t i = 1; i < recording->domains.count; i++)
			samples += profile->domains[i].samples[event];
		g_string_append_printf(text, "%s%s (%" PRIu64 " sample%s)", separator,
		                       recording->session.events[event].name, samples,
		                       samples == 1 ? "" : "s");
		separator = ", ";
	}
	return g_string_free(text, false);
}

struct xp_error *xp_export_load(const struct xp_export_format *format,
                                const struct xp_selection *selection, const char *path,
                                bool is_in_time, struct xp_export **out)
{
	XP_AUTO(xp_export) export = xp_alloc(1, sizeof(*export));
	struct xp_selection own = *selection;

	*export = (struct xp_export){ .format = format, .is_in_time = is_in_time };
	own.needs = format->needs;
	own.omissions = XP_OMIT_OFFSETS;
	own.will_replay = format->replays;
	if (format->has_timeline)
		XP_TRY(xp_timeline_load(&own, path, NULL, &export->profile, &export->timeline));
	else
		XP_TRY(xp_selection_load(&own, path, NULL, &export->profile));
	const struct xp_profile *profile = export->profile;

	if (is_in_time && !xp_is_timed(profile, profile->event))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "%s is no measure of time",
		                     profile->recording->session.events[profile->event].name),
			"leave out --unit");
	export->events = describe_events(profile);
	export->filters = xp_selection_describe(selection, export->profile);
	*out = XP_TAKE(export);
	return NULL;
}

struct xp_error *xp_export_write(struct xp_export *export, FILE *out)
{
	export->out = out;
	return export->format->write(export);
}

void xp_export_drop(struct xp_export **export)
{
	if (!*export)
		return;
	xp_timeline_drop(&(*export)->timeline);
	xp_profile_drop(&(*export)->profile);
	g_free((*export)->events);
	free(XP_TAKE(*export));
}

GStrv xp_export_summary(const struct xp_export *export)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_auto(GStrv) lines = xp_summary_lines(export->profile);
	XP_AUTO_FREE char *events = xp_format("Event:    %s", export->events);
	XP_AUTO_FREE char *filters = xp_format("Filter:   %s", export->filters);

	g_strv_builder_addv(builder, (const char **)lines);
	if (*export->filters)
		g_strv_builder_add(builder, filters);
	// A lone event is in the line about the source.
	if (export->profile->recording->session.nr_events > 1)
		g_strv_builder_add(builder, events);
	return g_strv_builder_end(builder);
}

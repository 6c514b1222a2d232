// SPDX-License-Identifier: GPL-3.0-or-later
// Translating OProfile's events to ours.
#include "pp/oprofile_control/events.h"

#include <glib.h>
#include <string.h>

static struct xp_error *bad_event(const char *text, const char *remedy)
{
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "an event cannot be '%s'", text), "%s",
	                       remedy);
}

/** To NAME[:UNITMASK][:LAYERS][:COUNT]. */
static struct xp_error *translate_event(const char *text, GStrvBuilder *events)
{
	g_auto(GStrv) fields = g_strsplit(text, ":", 0);
	const guint count = g_strv_length(fields);

	if (!count || count > 5 ||
	    (count > 1 && !g_ascii_string_to_unsigned(fields[1], 10, 1, UINT64_MAX, NULL, NULL)))
		return bad_event(text, "write NAME:COUNT, with a name from ophelp");
	const char *kernel = count > 3 ? fields[3] : "1", *user = count > 4 ? fields[4] : "1";
	g_autofree char *modes = g_strconcat(kernel, ":", user, NULL);
	// OProfile's kernel is ring 0, so it takes in Xen.
	const char *layers = !strcmp(modes, "1:1")   ? ""
	                     : !strcmp(modes, "1:0") ? ":kh"
	                     : !strcmp(modes, "0:1") ? ":u"
	                                             : NULL;

	if (!layers)
		return bad_event(text, "give KERNEL and USER as 0 or 1, and not both as 0");
	// These names bring their unit masks with them.
	const char *own_mask = !strcmp(fields[0], "LLC_MISSES")                  ? "0x41"
	                       : !strcmp(fields[0], "LLC_REFS")                  ? "0x4f"
	                       : !strcmp(fields[0], "UNHALTED_REFERENCE_CYCLES") ? "1"
	                       : !strcmp(fields[0], "GLOBAL_POWER_EVENTS")       ? "1"
	                                                                         : "0";
	const bool names_mask = count > 2 && g_ascii_isalpha(*fields[2]);
	char *end = NULL;
	const unsigned long mask = count > 2 && !names_mask ? strtoul(fields[2], &end, 0) : 0;

	if ((end && *end) || (mask && mask != strtoul(own_mask, NULL, 0)))
		return bad_event(text, "give the unit mask by its name in ophelp, or in a raw "
		                       "code, as in r412e:10000");
	g_autofree char *event = g_strconcat(strcmp(fields[0], "TIMER") ? fields[0] : XP_OP_TIMER,
	                                     names_mask ? ":" : "", names_mask ? fields[2] : "",
	                                     layers, count > 1 ? ":" : "", fields[1], NULL);

	g_strv_builder_add(events, event);
	return NULL;
}

struct xp_error *xp_op_translate_events(const char *const *events, char **out)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

	for (; *events; events++)
		if (strcmp(*events, "default"))
			XP_TRY(translate_event(*events, builder));
	g_auto(GStrv) ours = g_strv_builder_end(builder);

	*out = g_strjoinv(",", ours);
	return NULL;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Warnings for output that has no header.
#include "pp/cli/warnings.h"

#include "lib/view/off_cpu/blocked.h"
#include "lib/view/summary.h"
#include "lib/view/time/when.h"
#include "lib/view/unnamed.h"
#include "lib/view/waits/tables.h"

/** It takes @lines. */
static void say_lines(const struct xp_profile *profile, GPtrArray *lines)
{
	for (guint i = 0; i < lines->len; i++)
		xp_say("%s: %s", profile->path, (const char *)lines->pdata[i]);
	g_ptr_array_unref(lines);
}

void xp_warn_of_unnamed(const struct xp_profile *profile)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(free);

	xp_unnamed_lines(profile, lines);
	say_lines(profile, lines);
}

void xp_warn_of_waits(struct xp_profile *profile)
{
	GPtrArray *lines = g_ptr_array_new_with_free_func(free);

	xp_wait_note_lines(profile, lines);
	say_lines(profile, lines);
}

void xp_warn_if_incomplete(const struct xp_profile *profile)
{
	g_autofree char *unknown = xp_unknown_off_cpu(profile);
	const char *note = xp_incomplete_note(profile->recording);
	GPtrArray *notes = g_ptr_array_new_with_free_func(free);

	if (note)
		xp_say("%s: %s", profile->path, note);
	xp_merge_notes(profile, notes);
	say_lines(profile, notes);
	if (unknown)
		xp_say("unknown, and so left out: %s", unknown);
}

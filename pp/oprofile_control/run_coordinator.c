// SPDX-License-Identifier: GPL-3.0-or-later
// Running one of the coordinator's commands to its end.
#include "pp/oprofile_control/run_coordinator.h"

#include <glib.h>
#include <stdio.h>

#include "pp/delegate.h"

struct xp_error *xp_run_coordinator(const char *const *arguments, bool is_shown)
{
	XP_AUTO_FREE char *coordinator = NULL;
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autoptr(GError) failure = NULL;
	g_autofree char *output = NULL;
	int status;

	XP_TRY(xp_find_coordinator(true, &coordinator));
	g_strv_builder_add(builder, coordinator);
	g_strv_builder_addv(builder, (const char **)arguments);
	g_auto(GStrv) command = g_strv_builder_end(builder);

	if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL,
	                  &output, &status, &failure))
		return xp_error_new(XP_ERR_SYSTEM, "%s", failure->message);
	if (status)
		return xp_error_from_output("xenprof", output);
	if (is_shown)
		fputs(output, stderr);
	return NULL;
}

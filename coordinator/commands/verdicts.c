// SPDX-License-Identifier: GPL-3.0-or-later
// The lines of `xenprof check`.
#include "coordinator/commands/verdicts.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

#include "lib/util/text.h"

void xp_check_line(const char *topic, const char *verdict, const char *text)
{
	XP_AUTO_FREE char *safe_topic = xp_printable(topic, strlen(topic));
	XP_AUTO_FREE char *safe_text = xp_printable(text, strlen(text));

	printf("%-18s %-7s %s\n", safe_topic, verdict, safe_text);
}

bool xp_check_judge(const char *topic, struct xp_error *error, const char *format, ...)
{
	const bool works = !error;
	va_list args;

	va_start(args, format);
	g_autofree char *good = g_strdup_vprintf(format, args);
	va_end(args);
	xp_check_line(topic, works ? "yes" : "no", works ? good : error->message);
	if (error && error->remedy)
		xp_check_line("", "remedy:", error->remedy);
	xp_error_drop(&error);
	return works;
}

struct xp_error *xp_check_lack(bool is_there, const char *cause, const char *remedy)
{
	return is_there
	               ? NULL
	               : xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND, "%s", cause), "%s", remedy);
}

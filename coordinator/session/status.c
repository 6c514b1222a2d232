// SPDX-License-Identifier: GPL-3.0-or-later
// What a session tells its user as it runs.
#include "coordinator/session/status.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/util/text.h"

#define CLEAR_LINE "\033[K"

static char *counts(const struct xp_status *status)
{
	XP_AUTO_FREE char *clause = xp_format(", %" PRIu64 " not fully named", status->unanswered);
	XP_AUTO_FREE char *reason = xp_format(" (%s)", status->reason ?: "");

	return xp_format("%" PRIu64 " sample%s in %.1f s by %s%s, %" PRIu64 " lost%s", status->kept,
	                 status->kept == 1 ? "" : "s", status->elapsed_ns / 1e9, status->source,
	                 status->reason ? reason : "", status->lost,
	                 status->unanswered ? clause : "");
}

static const char *naming_of(const struct xp_live_domain *domain)
{
	if (domain->agent)
		return "agent connected";
	if (xp_mode_is_counted_only(domain->info.mode))
		return "only counted";
	if (domain->info.mode == XP_DOMAIN_ACTIVE)
		return domain->info.look == XP_LOOK_LINUX ? "no agent, named from its memory"
		                                          : "no agent";
	if (domain->info.look == XP_LOOK_LINUX)
		return "Linux, named from its memory";
	if (domain->info.look == XP_LOOK_WINDOWS)
		return "Windows, named from its memory";
	if (domain->worker)
		return "kernel mapped";
	return domain->info.look == XP_LOOK_FAILED ? "no names" : "no names yet";
}

char *xp_status_text(struct xp_status status)
{
	XP_AUTO_FREE char *so_far = counts(&status);
	g_autofree char *path = g_canonicalize_filename(status.location, NULL);
	GString *text = g_string_new("");

	g_string_printf(text, "pid %d is recording to %s\n%s\n", getpid(), path, so_far);
	for (size_t i = 0; status.is_of_xen && i < status.domains->count; i++) {
		const struct xp_live_domain *domain = status.domains->items[i];
		XP_AUTO_FREE char *name =
			xp_printable(domain->info.name, strlen(domain->info.name));
		XP_AUTO_FREE char *note =
			xp_printable(domain->info.note, strlen(domain->info.note));

		g_string_append_printf(text, "%5u  %-24s %s, %s%s%s%s\n", domain->info.domid, name,
		                       xp_mode_name(domain->info.mode), naming_of(domain),
		                       *note ? " (" : "", note, *note ? ")" : "");
	}
	return g_string_free(text, false);
}

static bool shows_progress(const struct xp_options *options)
{
	// A command's own output would be mixed into the line.
	return !options->quiet && !options->command && isatty(STDERR_FILENO);
}

void xp_status_progress(const struct xp_options *options, struct xp_status status)
{
	if (!shows_progress(options))
		return;
	XP_AUTO_FREE char *so_far = counts(&status);

	// The cursor goes back, so that any message simply overwrites this.
	fprintf(stderr, "%s; Ctrl-C saves" CLEAR_LINE "\r", so_far);
}

void xp_status_summary(const struct xp_options *options, struct xp_status status)
{
	XP_AUTO_FREE char *total = counts(&status);

	if (shows_progress(options))
		fputs("\r" CLEAR_LINE, stderr);
	if (!options->quiet && status.note)
		xp_say("%s", status.note);
	if (!options->quiet)
		xp_say("%s; see `xenprof report %s`", total, status.location);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// What a session tells its user as it runs.
#include "coordinator/status.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/text.h"

#define CLEAR_LINE "\033[K"

static char *counts(const struct xp_parts *parts, uint64_t start_ns)
{
	const struct xp_totals *totals = &parts->domains->totals;

	return xp_format("%" PRIu64 " samples in %.1f s by %s, %" PRIu64 " lost",
	                 totals->taken - totals->lost, (totals->time_ns - start_ns) / 1e9,
	                 parts->source->name, totals->lost);
}

static const char *naming_of(const struct xp_live_domain *domain)
{
	if (domain->info.mode == XP_DOMAIN_UNLISTED)
		return "unlisted";
	if (domain->info.mode == XP_DOMAIN_ACTIVE)
		return domain->agent ? "active, agent connected" : "active, no agent";
	return domain->resolver ? "passive, kernel mapped" : "passive, no image";
}

char *xp_status_text(const struct xp_parts *parts, uint64_t start_ns)
{
	XP_AUTO_FREE char *so_far = counts(parts, start_ns);
	g_autofree char *path = g_canonicalize_filename(parts->options->output, NULL);
	GString *text = g_string_new("");

	g_string_printf(text, "pid %d is recording to %s\n%s\n", getpid(), path, so_far);
	for (size_t i = 0; i < parts->domains->all.count; i++) {
		const struct xp_live_domain *domain = parts->domains->all.items[i];

		if (!xp_domain_is_alive(domain))
			continue;
		XP_AUTO_FREE char *name =
			xp_printable(domain->info.name, strlen(domain->info.name));

		g_string_append_printf(text, "%5u  %-24s %s\n", domain->info.domid, name,
		                       naming_of(domain));
	}
	return g_string_free(text, false);
}

static bool shows_progress(const struct xp_parts *parts)
{
	// A command's own output would be mixed into the line.
	return !parts->options->quiet && !parts->options->command && isatty(STDERR_FILENO);
}

void xp_status_progress(const struct xp_parts *parts, uint64_t start_ns)
{
	if (!shows_progress(parts))
		return;
	XP_AUTO_FREE char *so_far = counts(parts, start_ns);

	// The cursor goes back, so that any message simply overwrites this.
	fprintf(stderr, "%s; Ctrl-C saves" CLEAR_LINE "\r", so_far);
}

void xp_status_summary(const struct xp_parts *parts, uint64_t start_ns)
{
	XP_AUTO_FREE char *total = counts(parts, start_ns);

	if (shows_progress(parts))
		fputs("\r" CLEAR_LINE, stderr);
	if (!parts->options->quiet)
		xp_say("%s; see `xenprof report %s`", total, parts->options->output);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// What is learnt about a domain while it runs, for the user and for the report.
#include "coordinator/domains/notes.h"

#include <glib.h>
#include <string.h>

#include "coordinator/domains/instances.h"

void xp_domains_set_kernel(struct xp_domains *domains, struct xp_live_domain *domain,
                           const struct xp_fingerprint *kernel)
{
	domain->info.kernel = *kernel;
	xp_instances_describe(domains, domain);
}

void xp_domains_set_look(struct xp_domains *domains, struct xp_live_domain *domain,
                         enum xp_look look)
{
	domain->info.look = look;
	xp_instances_describe(domains, domain);
}

void xp_domains_set_active(struct xp_domains *domains, struct xp_live_domain *domain)
{
	domain->info.mode = XP_DOMAIN_ACTIVE;
	xp_instances_describe(domains, domain);
}

void xp_domains_set_unused_agent(struct xp_domains *domains, struct xp_live_domain *domain)
{
	domain->info.has_unused_agent = true;
	xp_instances_describe(domains, domain);
}

void xp_domains_note(struct xp_domains *domains, struct xp_live_domain *domain, const char *format,
                     ...)
{
	va_list args;

	va_start(args, format);
	XP_AUTO_FREE char *note = g_strdup_vprintf(format, args);
	va_end(args);
	if (!strcmp(note, domain->info.note))
		return;
	free((char *)domain->info.note);
	domain->info.note = XP_TAKE(note);
	xp_instances_describe(domains, domain);
}

void xp_domains_report_detail(struct xp_domains *domains)
{
	static const char *const effects[] = {
		[XP_DETAIL_FUNCTIONS] = "have functions, but no callers or addresses",
		[XP_DETAIL_NONE] = "have no names",
	};

	for (size_t i = 0; i < domains->living.count; i++) {
		struct xp_live_domain *domain = domains->living.items[i];
		enum xp_detail *reported = &xp_instance_of(domain)->reported_detail;
		const enum xp_detail detail =
			domains->sink->ops->detail(domains->sink, domain->info.id);
		const bool is_new = detail > *reported;

		if (is_new)
			*reported = detail;
		// Each time, since an agent that comes or goes changes the note.
		if (*reported != XP_DETAIL_FULL)
			xp_domains_note(
				domains, domain,
				"it used up its share of the recording, so later samples %s",
				effects[*reported]);
		if (is_new)
			xp_say("%s: %s", domain->info.name, domain->info.note);
	}
}

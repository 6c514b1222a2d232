// SPDX-License-Identifier: GPL-3.0-or-later
// A session's domains.
#include "coordinator/domains/domains.h"

#include <glib.h>

#include "coordinator/domains/instances.h"

struct xp_domains *xp_domains_new(struct xp_source *source, struct xp_sink *sink,
                                  const struct xp_domain_hooks *hooks)
{
	struct xp_domains *domains = xp_alloc(1, sizeof(*domains));

	domains->source = source;
	domains->sink = sink;
	if (hooks)
		domains->hooks = *hooks;
	return domains;
}

void xp_domains_drop(struct xp_domains **pointer)
{
	struct xp_domains *domains = XP_TAKE(*pointer);

	if (!domains)
		return;
	xp_instances_free_all(domains);
	free(domains->followed.items);
	free(domains->runstates.items);
	free(domains);
}

struct xp_live_domain *xp_domains_add_this_machine(struct xp_domains *domains)
{
	struct xp_live_domain *domain =
		xp_instances_add(domains, 0, xp_format("%s", g_get_host_name()));

	domain->info.mode = XP_DOMAIN_ACTIVE;
	XP_PUSH(&domains->living, domain);
	xp_instances_describe(domains, domain);
	return domain;
}

const struct xp_domain_index *xp_domains_index(const struct xp_domains *domains)
{
	return &domains->index;
}

const xp_domain_array *xp_domains_living(const struct xp_domains *domains)
{
	return &domains->living;
}

const struct xp_totals *xp_domains_totals(const struct xp_domains *domains)
{
	return &domains->totals;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// The instances that a session knows, from when one is added until it is freed.
#include "coordinator/domains/instances.h"

// After its end, or a backend's last work for it. Until then, samples may still be billed to it.
#define KEEP_ENDED_NS (150 * XP_NS_PER_S)

void xp_instances_describe(const struct xp_domains *domains, const struct xp_live_domain *domain)
{
	domains->sink->ops->domain(domains->sink, &domain->info);
}

struct xp_live_domain *xp_instances_add(struct xp_domains *domains, uint16_t domid, char *name)
{
	struct xp_instance *instance = xp_alloc(1, sizeof(*instance));
	struct xp_live_domain *domain = &instance->base;
	struct xp_live_domain *predecessor = domains->index.by_domid[domid];

	domain->info = (struct xp_domain_info){
		.id = ++domains->last_id,
		.domid = domid,
		.name = name,
		.type = "",
		.note = xp_format("%s", ""),
		// It was not there at the last look, so this is early enough.
		.start_ns =
			XP_MAX(domains->totals.time_ns, predecessor ? predecessor->info.end_ns : 0),
	};
	domain->predecessor = predecessor;
	domains->index.by_domid[domid] = domain;
	return domain;
}

void xp_instances_retire(struct xp_domains *domains, struct xp_live_domain *domain, uint64_t end_ns)
{
	domain->info.end_ns = XP_MAX(end_ns, domain->info.start_ns + 1);
	XP_PUSH(&domains->ended, domain);
	xp_instances_describe(domains, domain);
	domains->hooks.ended(domains->hooks.context, domain);
}

static void free_domain(struct xp_live_domain *domain)
{
	free((char *)domain->info.name);
	free((char *)domain->info.note);
	free(xp_instance_of(domain)->vcpus.items);
	free(xp_instance_of(domain)->start_time);
	free(domain);
}

void xp_instances_free_expired(struct xp_domains *domains)
{
	for (size_t i = domains->ended.count; i--;) {
		struct xp_live_domain *domain = domains->ended.items[i];
		const uint64_t used_ns = XP_MAX(domain->info.end_ns, domain->billed_ns);

		if (domain->nr_pending || domains->totals.time_ns < used_ns + KEEP_ENDED_NS)
			continue;
		struct xp_live_domain **link = &domains->index.by_domid[domain->info.domid];

		while (*link != domain)
			link = &(*link)->predecessor;
		*link = domain->predecessor;
		domains->ended.items[i] = domains->ended.items[--domains->ended.count];
		domains->hooks.expired(domains->hooks.context, domain);
		domains->sink->ops->forget(domains->sink, domain->info.id);
		free_domain(domain);
	}
}

static void free_all(xp_domain_array *array)
{
	for (size_t i = 0; i < array->count; i++)
		free_domain(array->items[i]);
	free(array->items);
}

void xp_instances_free_all(struct xp_domains *domains)
{
	if (domains->host)
		free_domain(domains->index.by_domid[XP_NR_DOMIDS - 1]);
	free_all(&domains->living);
	free_all(&domains->ended);
}

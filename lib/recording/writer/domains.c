// SPDX-License-Identifier: GPL-3.0-or-later
// The domains and vCPUs that a writer repeats in each epoch.
#include "lib/recording/writer/domains.h"

#include <string.h>

void xp_written_domains_init(struct xp_written_domains *domains)
{
	*domains = (struct xp_written_domains){
		.ids.key_size = sizeof(uint32_t),
		.vcpu_ids.key_size = offsetof(struct xp_vcpu_time, running_ns),
	};
}

static void free_strings(struct xp_written_domain *domain)
{
	for (size_t i = 0; i < XP_NR_DOMAIN_STRINGS; i++)
		free(XP_TAKE(domain->strings[i]));
}

void xp_written_domains_clear(struct xp_written_domains *domains)
{
	for (size_t i = 0; i < domains->list.count; i++)
		free_strings(&domains->list.items[i]);
	xp_intern_clear(&domains->ids);
	xp_intern_clear(&domains->vcpu_ids);
	free(domains->list.items);
	free(domains->vcpus.items);
}

struct xp_written_domain *xp_written_domains_set(struct xp_written_domains *domains,
                                                 const struct xp_domain_info *info)
{
	const uint32_t index = xp_intern(&domains->ids, &info->id) - 1;

	if (index == domains->list.count)
		XP_PUSH(&domains->list, (struct xp_written_domain){ 0 });
	struct xp_written_domain *domain = &domains->list.items[index];

	free_strings(domain);
	domain->strings[XP_DOMAIN_NAME] = xp_format("%s", info->name ?: "");
	domain->strings[XP_DOMAIN_TYPE] = xp_format("%s", info->type ?: "");
	domain->strings[XP_DOMAIN_NOTE] = xp_format("%s", info->note ?: "");
	domain->stored = (struct xp_stored_domain){
		.id = info->id,
		.owner = info->owner,
		.domid = info->domid,
		.mode = info->mode == XP_DOMAIN_PRIVATE ? XP_DOMAIN_UNLISTED : info->mode,
		.start_ns = info->start_ns,
		.end_ns = info->end_ns,
		.kernel = info->kernel,
		.look = info->look,
		.flags = (info->mode == XP_DOMAIN_PRIVATE ? XP_STORED_PRIVATE : 0) |
		         (info->has_unused_agent ? XP_STORED_UNUSED_AGENT : 0),
	};
	memcpy(domain->stored.uuid, info->uuid, sizeof(info->uuid));
	return domain;
}

bool xp_written_domains_set_vcpu(struct xp_written_domains *domains,
                                 const struct xp_vcpu_time *time)
{
	const uint32_t index = xp_intern(&domains->vcpu_ids, time) - 1;
	const bool is_new = index == domains->vcpus.count;

	if (is_new)
		(void)XP_EXTEND(&domains->vcpus, 1);
	domains->vcpus.items[index] = *time;
	return is_new;
}

void xp_written_domains_remove_expired(struct xp_written_domains *domains)
{
	struct xp_written_domains old = *domains;

	xp_written_domains_init(domains);
	for (size_t i = 0; i < old.list.count; i++) {
		struct xp_written_domain *domain = &old.list.items[i];

		if (domain->is_expired)
			continue;
		xp_intern(&domains->ids, &domain->stored.id);
		XP_PUSH(&domains->list, *domain);
		memset(domain->strings, 0, sizeof(domain->strings));
	}
	for (size_t i = 0; i < old.vcpus.count; i++) {
		const struct xp_written_domain *domain =
			xp_written_domains_find(&old, old.vcpus.items[i].domain);

		if (!domain || !domain->is_expired)
			xp_written_domains_set_vcpu(domains, &old.vcpus.items[i]);
	}
	xp_written_domains_clear(&old);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Giving each instance its mode. A guest that has been private stays so for the whole session.
#include "coordinator/domains/modes.h"

#include <string.h>

#include "coordinator/xen/host.h"

static const struct xp_choice private = { .mode = XP_DOMAIN_PRIVATE };

static struct xp_followed_guest *find_followed(const struct xp_domains *domains,
                                               const struct xp_live_domain *domain)
{
	for (size_t i = 0; i < domains->followed.count; i++)
		if (xp_host_is_same_handle(domain->info.uuid, domains->followed.items[i].uuid))
			return &domains->followed.items[i];
	return NULL;
}

static void follow(struct xp_domains *domains, const struct xp_live_domain *domain,
                   struct xp_choice choice)
{
	struct xp_followed_guest *guest =
		find_followed(domains, domain) ?: XP_EXTEND(&domains->followed, 1);

	memcpy(guest->uuid, domain->info.uuid, sizeof(guest->uuid));
	guest->choice = choice;
}

/** @domain may be NULL. */
static bool has_been_private(const struct xp_domains *domains, const struct xp_live_domain *domain)
{
	const struct xp_followed_guest *guest =
		domain && domain->info.domid ? find_followed(domains, domain) : NULL;

	return guest && guest->choice.mode == XP_DOMAIN_PRIVATE;
}

/** A stub domain maps its owner's memory, and its devices' data passes through it. */
static bool has_private_owner(const struct xp_domains *domains, const struct xp_live_domain *domain)
{
	return domain->info.owner &&
	       has_been_private(domains, domains->index.by_domid[xp_instance_of(domain)->target]);
}

static struct xp_choice choose(const struct xp_domains *domains,
                               const struct xp_live_domain *domain)
{
	const struct xp_choice listed = xp_lists_choose(domains->lists, &domain->info);
	const struct xp_followed_guest *guest = find_followed(domains, domain);

	// xl's rename-restart keeps the old domain and its memory, under a new name and UUID.
	if (has_been_private(domains, domain) || has_been_private(domains, domain->predecessor) ||
	    has_private_owner(domains, domain))
		return private;
	return guest && listed.mode != XP_DOMAIN_PRIVATE && !listed.is_by_name &&
	                       !listed.admits_agent
	               ? guest->choice
	               : listed;
}

static bool offers_agent(const struct xp_domains *domains, const struct xp_live_domain *domain)
{
	XP_AUTO_FREE char *token = xp_host_read(
		domains->host, "/local/domain/%u/" XENPROF_KEY_AGENT, domain->info.domid);

	return token;
}

void xp_modes_assign(struct xp_domains *domains, struct xp_live_domain *domain)
{
	const struct xp_choice choice = choose(domains, domain);

	xp_instance_of(domain)->choice = choice;
	domain->info.mode = choice.mode;
	domain->image = choice.image;
	domain->admits_agent = choice.admits_agent;
	domain->is_listed_by_name = choice.is_by_name;
	if (choice.mode == XP_DOMAIN_PRIVATE)
		follow(domains, domain, private);
	// So that a guest whose agent is ready is spared the look into its memory.
	if (choice.mode == XP_DOMAIN_PASSIVE && choice.admits_agent &&
	    offers_agent(domains, domain))
		domain->info.mode = XP_DOMAIN_ACTIVE;
}

bool xp_modes_follow_name(struct xp_domains *domains, const struct xp_live_domain *domain)
{
	const struct xp_choice before = xp_instance_of(domain)->choice;
	const struct xp_choice now = xp_lists_choose(domains->lists, &domain->info);

	if (before.mode == XP_DOMAIN_PRIVATE)
		return false;
	if (now.mode == XP_DOMAIN_PRIVATE) {
		follow(domains, domain, private);
		return true;
	}
	if (before.mode == XP_DOMAIN_UNLISTED)
		return now.mode != XP_DOMAIN_UNLISTED;
	if (now.mode == XP_DOMAIN_UNLISTED || (before.admits_agent && !now.admits_agent))
		follow(domains, domain, before);
	return false;
}

bool xp_modes_owner_turned_private(const struct xp_domains *domains,
                                   const struct xp_live_domain *domain)
{
	return domain->info.mode != XP_DOMAIN_PRIVATE && has_private_owner(domains, domain);
}

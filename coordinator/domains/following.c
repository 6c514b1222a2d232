// SPDX-License-Identifier: GPL-3.0-or-later
// Following Xen's domains as they come and go.
#include "coordinator/domains/following.h"

#include <glib.h>
#include <string.h>

#include "coordinator/domains/instances.h"
#include "coordinator/domains/listing.h"
#include "coordinator/domains/modes.h"
#include "coordinator/domains/recent.h"

#define WATCH_TOKEN "domains"

void xp_domains_follow(struct xp_domains *domains, const struct xp_host *host,
                       const struct xp_lists *lists)
{
	domains->host = host;
	domains->lists = lists;
	domains->recent = xp_recent_new(host);
	xp_store_watch(host->xenstore, "@introduceDomain", WATCH_TOKEN);
	xp_store_watch(host->xenstore, "@releaseDomain", WATCH_TOKEN);

	struct xp_live_domain *xen = xp_instances_add(domains, DOMID_IDLE, xp_format("Xen"));

	xen->info.mode = XP_DOMAIN_HOST;
	xp_instances_describe(domains, xen);
}

void xp_domains_stop_following(struct xp_domains *domains)
{
	xp_recent_drop(&domains->recent);
}

bool xp_domains_watch_fired(struct xp_domains *domains, const char *path, const char *token)
{
	domains->saw_introduction |= !strcmp(path, "@introduceDomain");
	return xp_recent_watch_fired(domains->recent, path, token) || !strcmp(token, WATCH_TOKEN);
}

static bool has_uuid(const struct xp_live_domain *domain, const xen_domain_handle_t uuid)
{
	return xp_host_is_same_handle(domain->info.uuid, uuid);
}

static struct xp_live_domain *add_recent(struct xp_domains *domains,
                                         const struct xp_recent_domain *recent)
{
	const xc_domaininfo_t *info = &recent->info;
	struct xp_live_domain *domain =
		xp_instances_add(domains, info->domain, xp_format("%s", recent->name));

	domain->hvm = info->flags & XEN_DOMINF_hvm_guest;
	domain->nr_pages = info->tot_pages;
	domain->info.type = xp_listed_type(info);
	xp_host_domain_uuid(domains->host, info->handle, domain->info.uuid);
	// Finding its owner can lead back to it, so it is safe until it has its own mode.
	domain->info.mode = XP_DOMAIN_UNLISTED;
	return domain;
}

/** A stub domain's target is written before it first runs, and that is before its owner does. */
static void find_owner(struct xp_domains *domains, struct xp_live_domain *domain,
                       const xc_domaininfo_t *info)
{
	struct xp_instance *instance = xp_instance_of(domain);

	instance->has_run = info->cpu_time;
	if (xp_listed_target(domains->host, domain->info.domid, &instance->target))
		domain->info.owner = xp_domains_discover(domains, instance->target)->info.id;
}

static struct xp_live_domain *start(struct xp_domains *domains,
                                    const struct xp_recent_domain *recent)
{
	struct xp_live_domain *domain = add_recent(domains, recent);
	const struct xp_instance *predecessor = xp_instance_of(domain->predecessor);

	XP_PUSH(&domains->living, domain);
	xp_instance_of(domain)->start_time = xp_listed_start_time(domains->host, &recent->info);
	if (predecessor && predecessor->was_restarted)
		xp_inherit_vcpus(&xp_instance_of(domain)->vcpus, &domain->info,
		                 &predecessor->vcpus);
	find_owner(domains, domain, &recent->info);
	xp_modes_assign(domains, domain);
	xp_instances_describe(domains, domain);
	domains->hooks.started(domains->hooks.context, domain);
	return domain;
}

static bool has_restarted(const struct xp_host *host, const xp_listing *listing,
                          const xc_domaininfo_t *info, struct xp_instance *instance)
{
	XP_AUTO_FREE char *started = xp_listed_start_time(host, info);

	if (!started || !g_strcmp0(started, instance->start_time))
		return false;
	// One that was found while it was being built had no start time yet. Twins share one.
	if (instance->start_time && !xp_listing_has_twin(listing, info))
		return true;
	free(instance->start_time);
	instance->start_time = XP_TAKE(started);
	return false;
}

/** Returns whether the domain's new name calls for another mode. */
static bool follow_name(struct xp_domains *domains, struct xp_live_domain *domain, const char *name)
{
	if (!strcmp(name, domain->info.name))
		return false;
	free((char *)domain->info.name);
	domain->info.name = xp_format("%s", name);
	xp_instances_describe(domains, domain);
	return xp_modes_follow_name(domains, domain);
}

/** Returns whether this instance of the domain goes on. */
static bool follow(struct xp_domains *domains, const xp_listing *listing,
                   struct xp_live_domain *domain)
{
	const xc_domaininfo_t *info = xp_listing_find(listing, domain->info.domid);
	struct xp_instance *instance = xp_instance_of(domain);

	if (!info || !has_uuid(domain, info->handle))
		return false;
	domain->nr_pages = info->tot_pages;
	if (!instance->has_run && info->cpu_time) {
		find_owner(domains, domain, info);
		xp_instances_describe(domains, domain);
	}
	instance->was_restarted =
		follow_name(domains, domain, xp_recent_note(domains->recent, info)->name) ||
		xp_modes_owner_turned_private(domains, domain) ||
		(domains->saw_introduction &&
	         has_restarted(domains->host, listing, info, instance));
	if (!instance->was_restarted && xp_listed_is_resetting(info))
		domains->hooks.resetting(domains->hooks.context, domain);
	return !instance->was_restarted;
}

static void retire_missing(struct xp_domains *domains, const xp_listing *listing)
{
	xp_domain_array *living = &domains->living;

	for (size_t i = 0; i < living->count;) {
		struct xp_live_domain *domain = living->items[i];

		if (follow(domains, listing, domain)) {
			i++;
			continue;
		}
		memmove(living->items + i, living->items + i + 1,
		        (--living->count - i) * sizeof(struct xp_live_domain *));
		xp_instances_retire(domains, domain, domains->totals.time_ns);
	}
}

static void start_new(struct xp_domains *domains, const xp_listing *listing)
{
	for (size_t i = 0; i < listing->count; i++) {
		const xc_domaininfo_t *info = &listing->items[i];
		const struct xp_live_domain *known = domains->index.by_domid[info->domain];

		if (known && !known->info.end_ns)
			continue;
		const struct xp_recent_domain *recent = xp_recent_note(domains->recent, info);

		// One that has not run is still being built, and may never come to anything.
		if (!domains->has_refreshed || info->cpu_time)
			start(domains, recent);
	}
}

struct xp_error *xp_domains_refresh(struct xp_domains *domains)
{
	xp_listing listing = { 0 };
	struct xp_error *error = xp_listing_read(domains->host, &listing);

	if (!error) {
		retire_missing(domains, &listing);
		start_new(domains, &listing);
		xp_instances_free_expired(domains);
	}
	xp_recent_expire(domains->recent);
	domains->has_refreshed = true;
	domains->saw_introduction = false;
	free(listing.items);
	return error;
}

struct xp_live_domain *xp_domains_look_up(struct xp_domains *domains, uint16_t domid)
{
	struct xp_live_domain *domain = domains->index.by_domid[domid];
	xc_domaininfo_t info;

	if (domain && !domain->info.end_ns)
		return domain;
	if (xp_listing_read_one(domains->host, domid, &info))
		return start(domains, xp_recent_note(domains->recent, &info));

	const struct xp_recent_domain *recent = xp_recent_find(domains->recent, domid);

	if (!recent || (domain && has_uuid(domain, recent->info.handle)))
		return domain;
	domain = add_recent(domains, recent);
	xp_modes_assign(domains, domain);
	xp_instances_retire(domains, domain, domains->source->ops->now(domains->source));
	return domain;
}

struct xp_live_domain *xp_domains_discover(struct xp_domains *domains, uint16_t domid)
{
	struct xp_live_domain *domain = xp_domains_look_up(domains, domid);

	if (!domain) {
		domain = xp_instances_add(domains, domid, xp_format("Domain-%u", domid));
		xp_modes_assign(domains, domain);
		xp_instances_retire(domains, domain, domains->source->ops->now(domains->source));
	}
	return domain;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// The parts of a session that need Xen, wired to each other and to the rest.
#include "coordinator/session/hypervisor.h"

#include "coordinator/domains/following.h"
#include "coordinator/schedule/recorder.h"
#include "coordinator/sealed/guests.h"
#include "coordinator/sources/table.h"
#include "coordinator/xen/host.h"

#define STORE_TIMEOUT_NS (500 * XP_NS_PER_MS) // nothing is drained meanwhile
// A process's mappings can be read only while it lives, so its first samples should not wait long.
#define SEALED_DRAIN_NS (250 * XP_NS_PER_MS)
#define PROMPT_DRAIN_NS (100 * XP_NS_PER_MS)
#define WATCH_EVENTS_PER_WAKEUP 1024

struct xp_hypervisor {
	const struct xp_host *host;
	struct xp_parts *parts;
	struct xp_bills *bills;
	struct xp_guests *guests;
	struct xp_pool *pool;
	struct xp_xen_names *names;
	struct xp_recorder *recorder; // or NULL
	struct xp_schedule_bounds bounds;
	uint64_t late_store_ticks;
	bool domains_changed;
};

static void on_domain_started(void *context, struct xp_live_domain *domain)
{
	const struct xp_hypervisor *xen = context;

	xp_bills_domain_started(xen->bills, domain);
	xp_agents_domain_started(xen->parts->agents, domain);
	xp_guests_domain_started(xen->guests, domain);
}

static void on_domain_resetting(void *context, struct xp_live_domain *domain)
{
	xp_agents_domain_resetting(((struct xp_hypervisor *)context)->parts->agents, domain);
}

static void on_domain_ended(void *context, struct xp_live_domain *domain)
{
	const struct xp_hypervisor *xen = context;

	xp_agents_domain_ended(xen->parts->agents, domain);
	xp_guests_domain_ended(xen->guests, domain);
	xp_router_domain_ended(xen->parts->router, domain);
}

static void on_domain_expired(void *context, struct xp_live_domain *domain)
{
	const struct xp_hypervisor *xen = context;

	xp_bills_domain_expired(xen->bills, domain);
	xp_guests_domain_expired(xen->guests, domain);
	xp_pool_remove(xen->pool, domain);
}

static struct xp_live_domain *discover(void *context, uint16_t domid)
{
	return xp_domains_discover(((struct xp_hypervisor *)context)->parts->domains, domid);
}

static void need_worker(void *context, struct xp_live_domain *domain)
{
	const struct xp_hypervisor *xen = context;

	if (domain->info.domid)
		xp_guests_name(xen->guests, domain);
	else
		xp_sites_name_dom0(xen->parts->sites);
}

static bool stop_holding(void *context)
{
	return xp_guests_stop_holding(((struct xp_hypervisor *)context)->guests);
}

static bool bill(void *context, const struct xp_unwound *unwound, struct xp_naming *naming)
{
	return xp_bills_for_xen(((struct xp_hypervisor *)context)->bills, unwound, naming);
}

struct xp_error *xp_hypervisor_open(const struct xp_host *host, const struct xp_options *options,
                                    const struct xp_lists *lists, struct xp_parts *parts,
                                    struct xp_hypervisor **out)
{
	struct xp_hypervisor *xen = *out = xp_alloc(1, sizeof(*xen));
	const struct xp_domain_hooks domain_hooks = {
		.started = on_domain_started,
		.resetting = on_domain_resetting,
		.ended = on_domain_ended,
		.expired = on_domain_expired,
		.context = xen,
	};
	const struct xp_router_hooks router_hooks = {
		.discover = discover,
		.need_worker = need_worker,
		.stop_holding = stop_holding,
		.bill = bill,
		.context = xen,
	};

	xen->host = host;
	xen->parts = parts;
	xen->bounds = (struct xp_schedule_bounds){ .nr_cpus = host->nr_cpus,
		                                   .rate = options->source.schedule_rate,
		                                   .max_bytes = options->max_bytes };
	xen->guests = xp_guests_new(host);
	XP_TRY(xp_xen_names_load(host, options->xen_image, &xen->names));
	XP_TRY(xp_source_open(host, &options->source, &parts->source));
	xp_xen_names_add_sampler(xen->names, host);
	parts->sites = xp_sites_new(parts->sink, xen->names);
	parts->domains = xp_domains_new(parts->source, parts->sink, &domain_hooks);
	xp_domains_follow(parts->domains, host, lists);
	parts->router = xp_router_new(parts->source, xp_domains_index(parts->domains), parts->sites,
	                              &router_hooks);
	parts->peers = xp_router_peers(parts->router);
	xen->bills = xp_bills_new(host, parts->source, parts->sink, xen->names->symbols);
	parts->agents = xp_agents_new(host, parts->source, parts->domains, parts->router,
	                              xen->bills, options->vmlinux);
	xen->pool = xp_pool_new(parts->domains, parts->router);
	xp_guests_connect(xen->guests, parts->source, parts->domains, parts->router, xen->pool);
	return xp_domains_refresh(parts->domains);
}

void xp_hypervisor_drop(struct xp_hypervisor **pointer)
{
	struct xp_hypervisor *xen = XP_TAKE(*pointer);

	xp_recorder_drop(&xen->recorder);
	xp_guests_drop(&xen->guests);
	xp_pool_drop(&xen->pool);
	xp_bills_drop(&xen->bills);
	xp_xen_names_drop(&xen->names);
	if (xen->parts->domains)
		xp_domains_stop_following(xen->parts->domains);
	free(xen);
}

void xp_hypervisor_describe(const struct xp_hypervisor *xen, struct xp_session_info *info)
{
	info->xen_version = xen->host->version;
	info->nr_cpus = xen->host->nr_cpus;
	info->cpu_khz = xen->host->cpu_khz;
}

int xp_hypervisor_store_fd(const struct xp_hypervisor *xen)
{
	return xp_store_fd(xen->host->xenstore);
}

bool xp_hypervisor_store_is_late(const struct xp_hypervisor *xen)
{
	return xp_store_is_late(xen->host->xenstore);
}

void xp_hypervisor_read_store(struct xp_hypervisor *xen)
{
	for (int i = 0; i < WATCH_EVENTS_PER_WAKEUP; i++) {
		XP_AUTO_FREE char **event = xp_store_next_event(xen->host->xenstore);

		if (!event)
			break;
		xen->domains_changed |= xp_domains_watch_fired(
			xen->parts->domains, event[XS_WATCH_PATH], event[XS_WATCH_TOKEN]);
		xp_agents_watch_fired(xen->parts->agents, event[XS_WATCH_PATH],
		                      event[XS_WATCH_TOKEN]);
	}
}

bool xp_hypervisor_domains_changed(const struct xp_hypervisor *xen)
{
	return xen->domains_changed;
}

uint64_t xp_hypervisor_drain_due_ns(const struct xp_hypervisor *xen, uint64_t drained_ns)
{
	const struct xp_source *source = xen->parts->source;

	if (!source->sees.stacks || !xp_guests_have_workers(xen->guests))
		return source->due_ns;
	// Samples also tell which guest to look at next.
	const bool is_prompt =
		xp_peers_are_prompt(xen->parts->peers) || xp_guests_are_starting(xen->guests);

	if (!is_prompt && !xp_peers_miss_new_processes(xen->parts->peers))
		return source->due_ns;
	const uint64_t due_ns = drained_ns + (is_prompt ? PROMPT_DRAIN_NS : SEALED_DRAIN_NS);

	return XP_MIN(source->due_ns, due_ns);
}

struct xp_error *xp_hypervisor_drain_schedule(struct xp_hypervisor *xen)
{
	return xp_recorder_drain(xen->recorder);
}

struct xp_error *xp_hypervisor_catch_up(struct xp_hypervisor *xen)
{
	xen->domains_changed = false;
	xp_recorder_end_span(xen->recorder, false);
	return xp_domains_refresh(xen->parts->domains);
}

void xp_hypervisor_update(struct xp_hypervisor *xen)
{
	xp_guests_update(xen->guests);
}

struct xp_error *xp_hypervisor_take_failure(struct xp_hypervisor *xen)
{
	return xp_pool_take_failure(xen->pool);
}

void xp_hypervisor_tick(struct xp_hypervisor *xen)
{
	if (!xp_store_is_late(xen->host->xenstore))
		xen->late_store_ticks = 0;
	else if (++xen->late_store_ticks == 2)
		xp_say("xenstored does not answer; sampling goes on, but new domains and agents "
		       "wait for it");
	xp_pool_tick(xen->pool);
	xp_guests_tick(xen->guests);
}

void xp_hypervisor_start(struct xp_hypervisor *xen)
{
	const struct xp_parts *parts = xen->parts;

	xen->recorder = xp_recorder_new(parts->source, parts->domains, parts->sink, &xen->bounds);
	xp_bills_start(xen->bills);
	xp_pool_enter(xen->pool, XP_POOL_SAMPLING);
	xp_router_start_surveys(parts->router, xp_domains_living(parts->domains));
	xp_store_set_patience(xen->host->xenstore, STORE_TIMEOUT_NS);
}

bool xp_hypervisor_is_starting(const struct xp_hypervisor *xen)
{
	return xp_guests_are_starting(xen->guests);
}

void xp_hypervisor_stop(struct xp_hypervisor *xen)
{
	xp_recorder_end_span(xen->recorder, true);
	xp_recorder_drop(&xen->recorder);
	xp_pool_enter(xen->pool, XP_POOL_FINISHING);
	xp_guests_finish(xen->guests);
}

void xp_hypervisor_stop_workers(struct xp_hypervisor *xen)
{
	xp_pool_enter(xen->pool, XP_POOL_STOPPED);
	xp_guests_stop(xen->guests);
}

bool xp_hypervisor_awaits_workers(struct xp_hypervisor *xen, bool has_stopped)
{
	if (xp_guests_awaited(xen->guests))
		return true;
	if (has_stopped)
		xp_hypervisor_stop_workers(xen);
	return xp_pool_awaited(xen->pool) || xp_guests_awaited(xen->guests);
}

bool xp_hypervisor_say_awaited(const struct xp_hypervisor *xen, const char *advice)
{
	const struct xp_live_domain *guest = xp_guests_awaited(xen->guests);
	const char *image = xp_pool_awaited(xen->pool);

	if (image)
		xp_say("waiting for the reader of %s%s", image, advice);
	else if (guest)
		xp_say("waiting for the worker of %s%s", guest->info.name, advice);
	return image || guest;
}

void xp_hypervisor_continue_workers(const struct xp_hypervisor *xen)
{
	xp_guests_continue(xen->guests);
	xp_pool_continue(xen->pool);
}

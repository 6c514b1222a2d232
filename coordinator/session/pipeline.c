// SPDX-License-Identifier: GPL-3.0-or-later
// A session's parts from the source to the sink, wired together, and the work that they do.
#include "coordinator/session/pipeline.h"

#include <errno.h>
#include <glib.h>
#include <string.h>

#include "coordinator/agents/agents.h"
#include "coordinator/domains/accounting.h"
#include "coordinator/domains/notes.h"
#include "coordinator/first_error.h"
#include "coordinator/schedule/recorder.h"
#include "coordinator/sealed/guests.h"
#include "coordinator/sources/table.h"

#define STORE_TIMEOUT_NS (500 * XP_NS_PER_MS) // nothing is drained meanwhile
#define POLL_WITHOUT_STORE_NS (50 * XP_NS_PER_MS)
// A process's mappings can be read only while it lives, so its first samples should not wait long.
#define SEALED_DRAIN_NS (250 * XP_NS_PER_MS)
#define PROMPT_DRAIN_NS (100 * XP_NS_PER_MS)
#define WATCH_EVENTS_PER_WAKEUP 1024
#define FIRST_COUNT_NS (900 * XP_NS_PER_MS) // by when every event should have counted

enum {
	SOURCE,
	STORE,
	NR_OWN_FDS
};

struct xp_pipeline {
	const struct xp_host *host;
	struct xp_sink *sink;

	struct xp_source *source;
	struct xp_domains *domains;
	struct xp_router *router;
	struct xp_peers *peers; // the router's
	struct xp_agents *agents;
	struct xp_bills *bills;
	struct xp_guests *guests;
	struct xp_pool *pool;
	struct xp_xen_names *xen;
	struct xp_sites *sites;
	struct xp_recorder *recorder; // or NULL
	struct xp_schedule_bounds bounds;

	enum {
		PREPARING,
		SAMPLING,
		STOPPED
	} state;
	XP_ARRAY(struct pollfd) fds;
	uint64_t start_ns; // on the samples' clock
	uint64_t start_unix_ns;
	uint64_t drained_ns; // on the monotonic clock
	uint64_t late_store_ticks;
	bool domains_changed, has_checked_events;
};

static void on_domain_started(void *context, struct xp_live_domain *domain)
{
	const struct xp_pipeline *pipeline = context;

	xp_bills_domain_started(pipeline->bills, domain);
	xp_agents_domain_started(pipeline->agents, domain);
	xp_guests_domain_started(pipeline->guests, domain);
}

static void on_domain_resetting(void *context, struct xp_live_domain *domain)
{
	xp_agents_domain_resetting(((struct xp_pipeline *)context)->agents, domain);
}

static void on_domain_ended(void *context, struct xp_live_domain *domain)
{
	const struct xp_pipeline *pipeline = context;

	xp_agents_domain_ended(pipeline->agents, domain);
	xp_guests_domain_ended(pipeline->guests, domain);
	xp_router_domain_ended(pipeline->router, domain);
}

static void on_domain_expired(void *context, struct xp_live_domain *domain)
{
	const struct xp_pipeline *pipeline = context;

	xp_bills_domain_expired(pipeline->bills, domain);
	xp_guests_domain_expired(pipeline->guests, domain);
	xp_pool_remove(pipeline->pool, domain);
}

static struct xp_live_domain *discover(void *context, uint16_t domid)
{
	return xp_domains_discover(((struct xp_pipeline *)context)->domains, domid);
}

static void need_worker(void *context, struct xp_live_domain *domain)
{
	const struct xp_pipeline *pipeline = context;

	if (domain->info.domid)
		xp_guests_name(pipeline->guests, domain);
	else
		xp_sites_name_dom0(pipeline->sites);
}

static bool stop_holding(void *context)
{
	return xp_guests_stop_holding(((struct xp_pipeline *)context)->guests);
}

static bool bill(void *context, const struct xp_unwound *unwound, struct xp_naming *naming)
{
	return xp_bills_for_xen(((struct xp_pipeline *)context)->bills, unwound, naming);
}

struct xp_error *xp_pipeline_open(const struct xp_host *host, const struct xp_options *options,
                                  const struct xp_lists *lists, struct xp_sink *sink,
                                  struct xp_pipeline **out)
{
	XP_AUTO(xp_pipeline) self = xp_alloc(1, sizeof(*self));
	const struct xp_domain_hooks domain_hooks = {
		.started = on_domain_started,
		.resetting = on_domain_resetting,
		.ended = on_domain_ended,
		.expired = on_domain_expired,
		.context = self,
	};
	const struct xp_router_hooks router_hooks = {
		.discover = discover,
		.need_worker = need_worker,
		.stop_holding = stop_holding,
		.bill = bill,
		.context = self,
	};

	self->host = host;
	self->sink = sink;
	self->bounds = (struct xp_schedule_bounds){ .nr_cpus = host->nr_cpus,
		                                    .rate = options->source.schedule_rate,
		                                    .max_bytes = options->max_bytes };
	self->guests = xp_guests_new(host);
	XP_TRY(xp_xen_names_load(host, options->xen_image, &self->xen));
	XP_TRY(xp_source_open(host, &options->source, &self->source));
	self->sites = xp_sites_new(sink, self->xen);
	self->domains = xp_domains_new(host, self->source, sink, lists, &domain_hooks);
	self->router = xp_router_new(self->source, xp_domains_index(self->domains), self->sites,
	                             &router_hooks);
	self->peers = xp_router_peers(self->router);
	self->bills = xp_bills_new(host, self->source, sink, self->xen->symbols);
	self->agents = xp_agents_new(host, self->source, self->domains, self->router, self->bills,
	                             options->vmlinux);
	self->pool = xp_pool_new(self->domains, self->router);
	xp_guests_connect(self->guests, self->source, self->domains, self->router, self->pool);
	XP_TRY(xp_domains_refresh(self->domains));
	*out = XP_TAKE(self);
	return NULL;
}

static void stop_workers(struct xp_pipeline *pipeline)
{
	xp_pool_enter(pipeline->pool, XP_POOL_STOPPED);
	xp_guests_stop(pipeline->guests);
}

static void close_peers(struct xp_pipeline *pipeline)
{
	stop_workers(pipeline);
	xp_agents_stop(pipeline->agents, false);
	xp_peers_close(pipeline->peers);
}

void xp_pipeline_drop(struct xp_pipeline **pointer)
{
	struct xp_pipeline *self = XP_TAKE(*pointer);

	if (!self)
		return;
	if (self->peers)
		close_peers(self);
	xp_recorder_drop(&self->recorder);
	xp_guests_drop(&self->guests);
	xp_pool_drop(&self->pool);
	xp_agents_drop(&self->agents);
	xp_bills_drop(&self->bills);
	xp_router_drop(&self->router);
	xp_domains_drop(&self->domains);
	xp_sites_drop(&self->sites);
	xp_source_drop(&self->source);
	xp_xen_names_drop(&self->xen);
	free(self->fds.items);
	free(self);
}

static void describe_session(const struct xp_pipeline *pipeline)
{
	struct xp_source *source = pipeline->source;
	XP_AUTO_FREE char *cpu_model = xp_host_cpu_model();
	struct xp_session_info info = {
		.host = g_get_host_name(),
		.xen_version = pipeline->host->version,
		.cpu_model = cpu_model,
		.source = source->name,
		.source_reason = source->reason ?: "",
		.start_ns = pipeline->start_ns,
		.start_unix_ns = pipeline->start_unix_ns,
		.nr_cpus = pipeline->host->nr_cpus,
		.cpu_khz = pipeline->host->cpu_khz,
		.stacks = source->sees.stacks,
		.nr_events = source->nr_events,
	};

	memcpy(info.events, source->events, sizeof(info.events));
	pipeline->sink->ops->session(pipeline->sink, &info);
	source->periods_changed = false;
}

static struct xp_error *account(const struct xp_pipeline *pipeline)
{
	XP_TRY(xp_domains_account(pipeline->domains));
	if (pipeline->source->periods_changed)
		describe_session(pipeline);
	return NULL;
}

static uint64_t drain_due_ns(const struct xp_pipeline *pipeline)
{
	if (pipeline->state != SAMPLING || !pipeline->source->sees.stacks ||
	    !xp_guests_have_workers(pipeline->guests))
		return pipeline->source->due_ns;
	// Samples also tell which guest to look at next.
	const bool is_prompt = xp_peers_meet_new_threads(pipeline->peers) ||
	                       xp_guests_are_starting(pipeline->guests);

	if (!is_prompt && !xp_peers_miss_new_processes(pipeline->peers))
		return pipeline->source->due_ns;
	const uint64_t due_ns =
		pipeline->drained_ns + (is_prompt ? PROMPT_DRAIN_NS : SEALED_DRAIN_NS);

	return XP_MIN(pipeline->source->due_ns, due_ns);
}

static struct xp_error *drain(struct xp_pipeline *pipeline)
{
	pipeline->drained_ns = xp_monotonic_ns();
	XP_TRY(xp_recorder_drain(pipeline->recorder));
	return pipeline->source->ops->drain(pipeline->source, xp_route, pipeline->router);
}

struct xp_error *xp_pipeline_flush(struct xp_pipeline *pipeline)
{
	return xp_sites_flush(pipeline->sites);
}

static struct xp_error *catch_up(struct xp_pipeline *pipeline)
{
	pipeline->domains_changed = false;
	// First, as a domain may be about to be destroyed, and a new one's samples take long to
	// route.
	XP_TRY(account(pipeline));
	XP_TRY(drain(pipeline));
	xp_recorder_end_span(pipeline->recorder, false);
	XP_TRY(xp_domains_refresh(pipeline->domains));
	return xp_pipeline_flush(pipeline);
}

struct xp_error *xp_pipeline_catch_up(struct xp_pipeline *pipeline)
{
	xp_peers_wake(pipeline->peers);
	return catch_up(pipeline);
}

static void read_watch_events(struct xp_pipeline *pipeline)
{
	for (int i = 0; i < WATCH_EVENTS_PER_WAKEUP; i++) {
		XP_AUTO_FREE char **event = xp_store_next_event(pipeline->host->xenstore);

		if (!event)
			break;
		pipeline->domains_changed |= xp_domains_watch_fired(
			pipeline->domains, event[XS_WATCH_PATH], event[XS_WATCH_TOKEN]);
		xp_agents_watch_fired(pipeline->agents, event[XS_WATCH_PATH],
		                      event[XS_WATCH_TOKEN]);
	}
}

bool xp_pipeline_is_starting(const struct xp_pipeline *pipeline)
{
	return pipeline->state == SAMPLING && (xp_guests_are_starting(pipeline->guests) ||
	                                       xp_agents_are_starting(pipeline->agents));
}

static struct timespec timeout_for(const struct xp_pipeline *pipeline, uint64_t deadline_ns,
                                   bool store_is_late)
{
	const uint64_t now = xp_monotonic_ns();
	const uint64_t due = XP_MIN(deadline_ns, drain_due_ns(pipeline));
	uint64_t ns = due > now ? due - now : 0;

	if (store_is_late)
		ns = XP_MIN(ns, POLL_WITHOUT_STORE_NS);
	return (struct timespec){ .tv_sec = ns / XP_NS_PER_S, .tv_nsec = ns % XP_NS_PER_S };
}

struct xp_error *xp_pipeline_serve(struct xp_pipeline *pipeline, uint64_t deadline_ns,
                                   struct pollfd *others, size_t nr_others)
{
	const struct xp_source *source = pipeline->source;
	const bool is_sampling = pipeline->state == SAMPLING;
	// Guests notify us through xenstored, but can answer without it.
	const bool store_is_late = xp_store_is_late(pipeline->host->xenstore);
	const struct timespec timeout = timeout_for(pipeline, deadline_ns, store_is_late);
	const size_t nr_peers = xp_peers_count(pipeline->peers);

	pipeline->fds.count = 0;
	struct pollfd *fds = XP_EXTEND(&pipeline->fds, NR_OWN_FDS + nr_others + nr_peers);
	struct pollfd *peer_fds = mempcpy(fds + NR_OWN_FDS, others, nr_others * sizeof(*fds));

	fds[SOURCE] = (struct pollfd){ .fd = is_sampling ? source->fd : -1, .events = POLLIN };
	fds[STORE] =
		(struct pollfd){ .fd = xp_store_fd(pipeline->host->xenstore), .events = POLLIN };
	xp_peers_set_patient(pipeline->peers, is_sampling);
	xp_peers_prepare(pipeline->peers, peer_fds);
	if (ppoll(fds, pipeline->fds.count, &timeout, NULL) < 0 && errno != EINTR)
		return xp_error_os("cannot wait for events");
	memcpy(others, fds + NR_OWN_FDS, nr_others * sizeof(*fds));

	if (fds[STORE].revents)
		read_watch_events(pipeline);
	if (store_is_late)
		xp_peers_mark_notified(pipeline->peers);
	xp_peers_serve(pipeline->peers, peer_fds, nr_peers);
	if (fds[SOURCE].revents || xp_monotonic_ns() >= drain_due_ns(pipeline))
		XP_TRY(drain(pipeline));
	if (is_sampling && pipeline->domains_changed)
		XP_TRY(xp_pipeline_catch_up(pipeline));
	xp_guests_update(pipeline->guests);
	// No whole second need pass now, as the peers' timeouts bound the wait for them.
	if (pipeline->state == STOPPED)
		xp_peers_tick(pipeline->peers);
	XP_TRY(xp_agents_update(pipeline->agents));
	XP_TRY(xp_pool_take_failure(pipeline->pool));
	return xp_router_take_failure(pipeline->router);
}

static const struct xp_live_domain *awaited_agent(const struct xp_pipeline *pipeline,
                                                  uint64_t waited_ns)
{
	return pipeline->state == STOPPED ? xp_agents_connected(pipeline->agents)
	                                  : xp_agents_expected(pipeline->agents, waited_ns);
}

bool xp_pipeline_awaits_peers(struct xp_pipeline *pipeline, uint64_t waited_ns)
{
	if (awaited_agent(pipeline, waited_ns) || xp_guests_awaited(pipeline->guests))
		return true;
	// Workers last, since they name what an agent leaves unanswered.
	if (pipeline->state == STOPPED)
		stop_workers(pipeline);
	return xp_pool_awaited(pipeline->pool) || xp_guests_awaited(pipeline->guests);
}

bool xp_pipeline_say_awaited(const struct xp_pipeline *pipeline, uint64_t waited_ns,
                             const char *advice)
{
	const struct xp_live_domain *domain = awaited_agent(pipeline, waited_ns);
	const struct xp_live_domain *guest = xp_guests_awaited(pipeline->guests);
	const char *image = xp_pool_awaited(pipeline->pool);

	xp_guests_continue(pipeline->guests);
	xp_pool_continue(pipeline->pool);
	xp_agents_continue(pipeline->agents);
	if (domain)
		xp_say("waiting for the agent of %s%s", domain->info.name, advice);
	else if (image)
		xp_say("waiting for the reader of %s%s", image, advice);
	else if (guest)
		xp_say("waiting for the worker of %s%s", guest->info.name, advice);
	return domain || image || guest;
}

struct xp_error *xp_pipeline_start(struct xp_pipeline *pipeline)
{
	XP_TRY(xp_domains_account(pipeline->domains));
	pipeline->start_ns = xp_domains_totals(pipeline->domains)->time_ns;
	pipeline->start_unix_ns = g_get_real_time() * 1000;
	describe_session(pipeline);
	XP_TRY(pipeline->source->ops->start(pipeline->source));
	pipeline->recorder = xp_recorder_new(pipeline->source, pipeline->domains, pipeline->sink,
	                                     &pipeline->bounds);
	pipeline->state = SAMPLING;
	xp_bills_start(pipeline->bills);
	xp_pool_enter(pipeline->pool, XP_POOL_SAMPLING);
	xp_router_start_surveys(pipeline->router, xp_domains_living(pipeline->domains));
	xp_store_set_patience(pipeline->host->xenstore, STORE_TIMEOUT_NS);
	return NULL;
}

uint64_t xp_pipeline_elapsed_ns(const struct xp_pipeline *pipeline)
{
	return pipeline->source->ops->now(pipeline->source) - pipeline->start_ns;
}

static struct xp_error *check_events(struct xp_pipeline *pipeline)
{
	if (pipeline->has_checked_events ||
	    xp_domains_totals(pipeline->domains)->time_ns < pipeline->start_ns + FIRST_COUNT_NS)
		return NULL;
	pipeline->has_checked_events = true;
	return xp_source_check_advanced(pipeline->source);
}

static void report_late_store(struct xp_pipeline *pipeline)
{
	if (!xp_store_is_late(pipeline->host->xenstore))
		pipeline->late_store_ticks = 0;
	else if (++pipeline->late_store_ticks == 2)
		xp_say("xenstored does not answer; sampling goes on, but new domains and agents "
		       "wait for it");
}

struct xp_error *xp_pipeline_tick(struct xp_pipeline *pipeline)
{
	read_watch_events(pipeline);
	xp_peers_tick(pipeline->peers);
	XP_TRY(catch_up(pipeline));
	XP_TRY(check_events(pipeline));
	report_late_store(pipeline);
	xp_agents_tick(pipeline->agents, pipeline->start_ns);
	xp_domains_report_detail(pipeline->domains);
	xp_pool_tick(pipeline->pool);
	xp_guests_tick(pipeline->guests);
	return NULL;
}

struct xp_error *xp_pipeline_stop(struct xp_pipeline *pipeline)
{
	struct xp_error *error = pipeline->source->ops->stop(pipeline->source);

	xp_keep_first_error(&error, account(pipeline));
	xp_keep_first_error(&error, drain(pipeline));
	xp_recorder_end_span(pipeline->recorder, true);
	xp_recorder_drop(&pipeline->recorder);
	xp_keep_first_error(&error, check_events(pipeline));
	pipeline->state = STOPPED;
	xp_pool_enter(pipeline->pool, XP_POOL_FINISHING);
	xp_guests_finish(pipeline->guests);
	xp_agents_stop(pipeline->agents, true);
	return error;
}

struct xp_error *xp_pipeline_finish(struct xp_pipeline *pipeline)
{
	close_peers(pipeline);
	xp_domains_report_detail(pipeline->domains);
	struct xp_error *error = xp_pipeline_flush(pipeline);

	xp_keep_first_error(&error, pipeline->sink->ops->finish(pipeline->sink));
	return error;
}

struct xp_status xp_pipeline_status(const struct xp_pipeline *pipeline)
{
	const struct xp_totals *totals = xp_domains_totals(pipeline->domains);

	return (struct xp_status){
		.source = pipeline->source->name,
		.location = pipeline->sink->ops->location(pipeline->sink),
		.elapsed_ns = totals->time_ns - pipeline->start_ns,
		.kept = totals->taken - totals->lost,
		.lost = totals->lost,
		.unanswered = xp_sites_unanswered(pipeline->sites),
		.domains = xp_domains_living(pipeline->domains),
	};
}

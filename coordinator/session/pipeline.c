// SPDX-License-Identifier: GPL-3.0-or-later
// A session's parts from the source to the sink, wired together, and the work that they do.
#include "coordinator/session/pipeline.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "coordinator/domains/accounting.h"
#include "coordinator/domains/notes.h"
#include "coordinator/first_error.h"
#include "coordinator/proc_field.h"
#include "coordinator/session/hypervisor.h"
#include "coordinator/sources/table.h"
#include "lib/arch/registry.h"

#define POLL_WITHOUT_STORE_NS (50 * XP_NS_PER_MS)
#define FIRST_COUNT_NS (900 * XP_NS_PER_MS) // by when every event should have counted

enum {
	SOURCE,
	STORE,
	NR_OWN_FDS
};

struct xp_pipeline {
	struct xp_parts parts;
	struct xp_hypervisor *xen;      // NULL if the session is of this machine alone
	struct xp_live_domain *machine; // only then

	enum {
		PREPARING,
		SAMPLING,
		STOPPED
	} state;
	XP_ARRAY(struct pollfd) fds;
	uint64_t start_ns; // on the samples' clock
	uint64_t start_unix_ns;
	uint64_t drained_ns; // on the monotonic clock
	bool has_checked_events;
};

#define ON_XEN(pipeline) (XP_HAS_XEN && (pipeline)->xen)

static struct xp_error *open_this_machine(const struct xp_options *options, struct xp_parts *parts,
                                          struct xp_live_domain **machine)
{
	XP_TRY(xp_source_open(NULL, &options->source, &parts->source));
	parts->sites = xp_sites_new(parts->sink, NULL);
	parts->domains = xp_domains_new(parts->source, parts->sink, NULL);
	parts->router = xp_router_new(parts->source, xp_domains_index(parts->domains), parts->sites,
	                              &(struct xp_router_hooks){ 0 });
	parts->peers = xp_router_peers(parts->router);
	parts->agents = xp_agents_new(NULL, parts->source, parts->domains, parts->router, NULL,
	                              options->vmlinux);
	parts->source->take_records = xp_agents_forward_records;
	parts->source->records_context = parts->agents;
	*machine = xp_domains_add_this_machine(parts->domains);
	xp_agents_domain_started(parts->agents, *machine);
	return NULL;
}

struct xp_error *xp_pipeline_open(const struct xp_host *host, const struct xp_options *options,
                                  const struct xp_lists *lists, struct xp_sink *sink,
                                  struct xp_pipeline **out)
{
	XP_AUTO(xp_pipeline) self = xp_alloc(1, sizeof(*self));

	self->parts.sink = sink;
	if (XP_HAS_XEN && host)
		XP_TRY(xp_hypervisor_open(host, options, lists, &self->parts, &self->xen));
	else
		XP_TRY(open_this_machine(options, &self->parts, &self->machine));
	*out = XP_TAKE(self);
	return NULL;
}

static void close_peers(struct xp_pipeline *pipeline)
{
	if (ON_XEN(pipeline))
		xp_hypervisor_stop_workers(pipeline->xen);
	xp_agents_stop(pipeline->parts.agents, false);
	xp_peers_close(pipeline->parts.peers);
}

void xp_pipeline_drop(struct xp_pipeline **pointer)
{
	struct xp_pipeline *self = XP_TAKE(*pointer);

	if (!self)
		return;
	if (self->parts.peers)
		close_peers(self);
	if (ON_XEN(self))
		xp_hypervisor_drop(&self->xen);
	xp_agents_drop(&self->parts.agents);
	xp_router_drop(&self->parts.router);
	xp_domains_drop(&self->parts.domains);
	xp_sites_drop(&self->parts.sites);
	xp_source_drop(&self->parts.source);
	free(self->fds.items);
	free(self);
}

static char *read_cpu_model(void)
{
	static const char cpus[] = "/proc/cpuinfo";

	if (xp_host_arch->id != XP_ARCH_ARM64)
		return xp_proc_field(cpus, "model name\t: ");
	// Linux has no names for Arm's cores.
	XP_AUTO_FREE char *implementer = xp_proc_field(cpus, "CPU implementer\t: ");
	XP_AUTO_FREE char *part = xp_proc_field(cpus, "CPU part\t: ");

	return xp_format("Arm64, implementer %s, part %s", implementer, part);
}

static void describe_session(const struct xp_pipeline *pipeline)
{
	struct xp_source *source = pipeline->parts.source;
	XP_AUTO_FREE char *cpu_model = read_cpu_model();
	XP_AUTO_FREE char *series = xp_xen_series();
	struct xp_session_info info = {
		.host = g_get_host_name(),
		.xen_version = series ?: "",
		.cpu_model = cpu_model,
		.source = source->name,
		.source_reason = source->reason ?: "",
		.start_ns = pipeline->start_ns,
		.start_unix_ns = pipeline->start_unix_ns,
		.nr_cpus = sysconf(_SC_NPROCESSORS_ONLN),
		.traits = source->traits,
		.architecture = xp_host_arch->id,
		.stacks = source->sees.stacks,
		.nr_events = source->nr_events,
	};

	if (ON_XEN(pipeline))
		xp_hypervisor_describe(pipeline->xen, &info);
	memcpy(info.events, source->events, sizeof(info.events));
	pipeline->parts.sink->ops->session(pipeline->parts.sink, &info);
	source->periods_changed = false;
}

static struct xp_error *account(const struct xp_pipeline *pipeline)
{
	XP_TRY(xp_domains_account(pipeline->parts.domains));
	if (pipeline->parts.source->periods_changed)
		describe_session(pipeline);
	return NULL;
}

static uint64_t drain_due_ns(const struct xp_pipeline *pipeline)
{
	if (ON_XEN(pipeline) && pipeline->state == SAMPLING)
		return xp_hypervisor_drain_due_ns(pipeline->xen, pipeline->drained_ns);
	return pipeline->parts.source->due_ns;
}

static struct xp_error *drain(struct xp_pipeline *pipeline)
{
	pipeline->drained_ns = xp_monotonic_ns();
	if (ON_XEN(pipeline))
		XP_TRY(xp_hypervisor_drain_schedule(pipeline->xen));
	return pipeline->parts.source->ops->drain(pipeline->parts.source, xp_route,
	                                          pipeline->parts.router);
}

struct xp_error *xp_pipeline_flush(struct xp_pipeline *pipeline)
{
	return xp_sites_flush(pipeline->parts.sites);
}

static struct xp_error *catch_up(struct xp_pipeline *pipeline)
{
	// First, as a domain may be about to be destroyed, and a new one's samples take long to
	// route.
	XP_TRY(account(pipeline));
	XP_TRY(drain(pipeline));
	if (ON_XEN(pipeline))
		XP_TRY(xp_hypervisor_catch_up(pipeline->xen));
	return xp_pipeline_flush(pipeline);
}

struct xp_error *xp_pipeline_catch_up(struct xp_pipeline *pipeline)
{
	xp_peers_wake(pipeline->parts.peers);
	return catch_up(pipeline);
}

bool xp_pipeline_is_starting(const struct xp_pipeline *pipeline)
{
	return pipeline->state == SAMPLING &&
	       ((ON_XEN(pipeline) && xp_hypervisor_is_starting(pipeline->xen)) ||
	        xp_agents_are_starting(pipeline->parts.agents));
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
	const struct xp_source *source = pipeline->parts.source;
	const bool is_sampling = pipeline->state == SAMPLING;
	// Guests notify us through xenstored, but can answer without it.
	const bool store_is_late = ON_XEN(pipeline) && xp_hypervisor_store_is_late(pipeline->xen);
	const struct timespec timeout = timeout_for(pipeline, deadline_ns, store_is_late);
	const size_t nr_peers = xp_peers_count(pipeline->parts.peers);

	pipeline->fds.count = 0;
	struct pollfd *fds = XP_EXTEND(&pipeline->fds, NR_OWN_FDS + nr_others + nr_peers);
	struct pollfd *peer_fds = mempcpy(fds + NR_OWN_FDS, others, nr_others * sizeof(*fds));

	fds[SOURCE] = (struct pollfd){ .fd = is_sampling ? source->fd : -1, .events = POLLIN };
	fds[STORE] = (struct pollfd){ .fd = ON_XEN(pipeline) ? xp_hypervisor_store_fd(pipeline->xen)
		                                             : -1,
		                      .events = POLLIN };
	xp_peers_set_patient(pipeline->parts.peers, is_sampling);
	xp_peers_prepare(pipeline->parts.peers, peer_fds);
	if (ppoll(fds, pipeline->fds.count, &timeout, NULL) < 0 && errno != EINTR)
		return xp_error_os("cannot wait for events");
	memcpy(others, fds + NR_OWN_FDS, nr_others * sizeof(*fds));

	if (ON_XEN(pipeline) && fds[STORE].revents)
		xp_hypervisor_read_store(pipeline->xen);
	if (store_is_late)
		xp_peers_mark_notified(pipeline->parts.peers);
	xp_peers_serve(pipeline->parts.peers, peer_fds, nr_peers);
	if (fds[SOURCE].revents || xp_monotonic_ns() >= drain_due_ns(pipeline))
		XP_TRY(drain(pipeline));
	if (ON_XEN(pipeline) && is_sampling && xp_hypervisor_domains_changed(pipeline->xen))
		XP_TRY(xp_pipeline_catch_up(pipeline));
	if (ON_XEN(pipeline))
		xp_hypervisor_update(pipeline->xen);
	// No whole second need pass now, as the peers' timeouts bound the wait for them.
	if (pipeline->state == STOPPED)
		xp_peers_tick(pipeline->parts.peers);
	XP_TRY(xp_agents_update(pipeline->parts.agents));
	if (ON_XEN(pipeline))
		XP_TRY(xp_hypervisor_take_failure(pipeline->xen));
	return xp_router_take_failure(pipeline->parts.router);
}

static const struct xp_live_domain *awaited_agent(const struct xp_pipeline *pipeline,
                                                  uint64_t waited_ns)
{
	return pipeline->state == STOPPED ? xp_agents_connected(pipeline->parts.agents)
	                                  : xp_agents_expected(pipeline->parts.agents, waited_ns);
}

bool xp_pipeline_awaits_peers(struct xp_pipeline *pipeline, uint64_t waited_ns)
{
	// Workers last, since they name what an agent leaves unanswered.
	return awaited_agent(pipeline, waited_ns) ||
	       (ON_XEN(pipeline) &&
	        xp_hypervisor_awaits_workers(pipeline->xen, pipeline->state == STOPPED));
}

bool xp_pipeline_say_awaited(const struct xp_pipeline *pipeline, uint64_t waited_ns,
                             const char *advice)
{
	const struct xp_live_domain *domain = awaited_agent(pipeline, waited_ns);

	xp_agents_continue(pipeline->parts.agents);
	if (ON_XEN(pipeline))
		xp_hypervisor_continue_workers(pipeline->xen);
	if (domain)
		xp_say("waiting for the agent of %s%s", domain->info.name, advice);
	return domain || (ON_XEN(pipeline) && xp_hypervisor_say_awaited(pipeline->xen, advice));
}

struct xp_error *xp_pipeline_start(struct xp_pipeline *pipeline)
{
	XP_TRY(xp_domains_account(pipeline->parts.domains));
	pipeline->start_ns = xp_domains_totals(pipeline->parts.domains)->time_ns;
	pipeline->start_unix_ns = g_get_real_time() * 1000;
	describe_session(pipeline);
	XP_TRY(pipeline->parts.source->ops->start(pipeline->parts.source));
	pipeline->state = SAMPLING;
	if (ON_XEN(pipeline))
		xp_hypervisor_start(pipeline->xen);
	else if (pipeline->parts.source->note)
		xp_domains_note(pipeline->parts.domains, pipeline->machine, "%s",
		                pipeline->parts.source->note);
	return NULL;
}

bool xp_pipeline_has_ended(const struct xp_pipeline *pipeline)
{
	return pipeline->parts.source->has_ended;
}

uint64_t xp_pipeline_elapsed_ns(const struct xp_pipeline *pipeline)
{
	return pipeline->parts.source->ops->now(pipeline->parts.source) - pipeline->start_ns;
}

static struct xp_error *check_events(struct xp_pipeline *pipeline)
{
	if (pipeline->has_checked_events || xp_domains_totals(pipeline->parts.domains)->time_ns <
	                                            pipeline->start_ns + FIRST_COUNT_NS)
		return NULL;
	pipeline->has_checked_events = true;
	return xp_source_check_advanced(pipeline->parts.source);
}

struct xp_error *xp_pipeline_tick(struct xp_pipeline *pipeline)
{
	if (ON_XEN(pipeline))
		xp_hypervisor_read_store(pipeline->xen);
	xp_peers_tick(pipeline->parts.peers);
	XP_TRY(catch_up(pipeline));
	XP_TRY(check_events(pipeline));
	xp_agents_tick(pipeline->parts.agents, pipeline->start_ns);
	xp_domains_report_detail(pipeline->parts.domains);
	if (ON_XEN(pipeline))
		xp_hypervisor_tick(pipeline->xen);
	return NULL;
}

struct xp_error *xp_pipeline_stop(struct xp_pipeline *pipeline)
{
	struct xp_error *error = pipeline->parts.source->ops->stop(pipeline->parts.source);

	xp_keep_first_error(&error, account(pipeline));
	xp_keep_first_error(&error, drain(pipeline));
	xp_keep_first_error(&error, check_events(pipeline));
	pipeline->state = STOPPED;
	if (ON_XEN(pipeline))
		xp_hypervisor_stop(pipeline->xen);
	xp_agents_stop(pipeline->parts.agents, true);
	return error;
}

struct xp_error *xp_pipeline_finish(struct xp_pipeline *pipeline)
{
	close_peers(pipeline);
	xp_domains_report_detail(pipeline->parts.domains);
	struct xp_error *error = xp_pipeline_flush(pipeline);

	xp_keep_first_error(&error, pipeline->parts.sink->ops->finish(pipeline->parts.sink));
	return error;
}

struct xp_status xp_pipeline_status(const struct xp_pipeline *pipeline)
{
	const struct xp_totals *totals = xp_domains_totals(pipeline->parts.domains);

	return (struct xp_status){
		.source = pipeline->parts.source->name,
		.reason = pipeline->xen ? NULL : pipeline->parts.source->reason,
		.note = pipeline->parts.source->note,
		.is_of_xen = pipeline->xen,
		.location = pipeline->parts.sink->ops->location(pipeline->parts.sink),
		.elapsed_ns = totals->time_ns - pipeline->start_ns,
		.kept = totals->taken - totals->lost,
		.lost = totals->lost,
		.unanswered = xp_sites_unanswered(pipeline->parts.sites),
		.domains = xp_domains_living(pipeline->parts.domains),
	};
}

// SPDX-License-Identifier: GPL-3.0-or-later
// The counters and timer sources: a session with Xen's sampler, and its mapped rings.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xenevtchn.h>

#include "coordinator/session/lock.h"
#include "coordinator/sources/counters.h"
#include "coordinator/sources/ring.h"
#include "coordinator/sources/ring_size.h"
#include "coordinator/xen/livepatch.h"
#include "coordinator/xen/sampler.h"

// After libxenctrl's header, for its types.
#include <xen/vcpu.h>

_Static_assert(XP_RUNNABLE == RUNSTATE_runnable && XP_OFFLINE == RUNSTATE_offline,
               "states are passed on as Xen numbers them");

struct sampler_source {
	struct xp_source base;
	const struct xp_host *host;
	struct xp_counters counters; // the timer is described as one too
	uint64_t session;
	xenevtchn_handle *events;
	struct xenprof_start_op start;
	struct xp_ring_size size;
	uint32_t cpus_onlined; // as of the last add_cpus()
	XP_ARRAY(struct xp_ring) rings;
};

static int call(struct sampler_source *self, struct xenprof_op *op)
{
	op->session = self->session;
	return xp_sampler_call(self->host, op);
}

static size_t mapped_pages(const struct sampler_source *self)
{
	return 1 + 2 * (size_t)(self->size.samples + self->size.captures) + self->size.stints;
}

static struct xp_error *add_cpu(struct sampler_source *self, uint32_t cpu)
{
	const size_t samples = self->size.samples, captures = self->size.captures;
	const size_t stints = self->size.stints;
	XP_AUTO_FREE xen_pfn_t *frames = xp_alloc(mapped_pages(self), sizeof(*frames));
	struct xenprof_op op = { .cmd = XENPROF_OP_ADD_CPU,
		                 .session = self->session,
		                 .u.add_cpu = { .cpu = cpu,
		                                .sample_pages = samples,
		                                .capture_pages = captures,
		                                .stint_pages = stints } };

	while (xp_sampler_call_into(self->host, &op, &op.u.add_cpu.frames, frames,
	                            (1 + samples + captures + stints) * sizeof(*frames))) {
		if (errno == ENODEV || errno == EEXIST)
			return NULL;
		if (errno != EAGAIN)
			return xp_error_remedy(xp_error_os("Xen cannot make CPU %u's rings", cpu),
			                       "its free memory has just shrunk; try again");
	}
	// The samples' pages and the captures' are each listed twice.
	xen_pfn_t *capture_frames = frames + 1 + 2 * samples;

	memmove(capture_frames + 2 * captures, frames + 1 + samples + captures,
	        stints * sizeof(*frames));
	memmove(capture_frames, frames + 1 + samples, captures * sizeof(*frames));
	memcpy(capture_frames + captures, capture_frames, captures * sizeof(*frames));
	memcpy(frames + 1 + samples, frames + 1, samples * sizeof(*frames));

	char *pages = xenforeignmemory_map(self->host->memory, DOMID_XEN, PROT_READ | PROT_WRITE,
	                                   mapped_pages(self), frames, NULL);

	if (!pages)
		return xp_error_remedy(xp_error_os("cannot map CPU %u's rings", cpu),
		                       "under Flask, add `allow dom0_t domxen_t:mmu { map_read "
		                       "map_write };` to the policy");
	XP_PUSH(&self->rings,
	        (struct xp_ring){
			.cpu = cpu,
			.header = (void *)pages,
			.samples = pages + XC_PAGE_SIZE,
			.captures = pages + (1 + 2 * samples) * XC_PAGE_SIZE,
			.stints = (void *)(pages + (mapped_pages(self) - stints) * XC_PAGE_SIZE),
			.sample_bytes = samples * XC_PAGE_SIZE,
			.capture_bytes = captures * XC_PAGE_SIZE,
			.stint_bytes = stints * XC_PAGE_SIZE,
		});
	return NULL;
}

/** Give rings to each online CPU that has none. CPU 0, which is always online, comes first. */
static struct xp_error *add_cpus(struct sampler_source *self)
{
	for (uint32_t cpu = 0; cpu < self->host->max_cpus; cpu++)
		XP_TRY(add_cpu(self, cpu));
	return NULL;
}

static struct xp_error *start(struct xp_source *source)
{
	struct sampler_source *self = (struct sampler_source *)source;
	struct xenprof_op op = { .cmd = XENPROF_OP_START, .u.start = self->start };

	if (!call(self, &op))
		return NULL;
	return xp_error_remedy(xp_error_os("Xen will not start the %s source", source->name),
	                       errno == EINVAL
	                               ? "use event codes without host, guest or any-thread bits"
	                       : errno == EBUSY ? "try again once xenoprof or xen-livepatch is done"
	                                        : "see `xenprof check`");
}

static struct xp_error *stop(struct xp_source *source)
{
	struct sampler_source *self = (struct sampler_source *)source;
	struct xenprof_op op = { .cmd = XENPROF_OP_STOP };

	if (call(self, &op))
		return xp_error_os("cannot stop sampling");
	self->cpus_onlined = self->rings.items[0].header->cpus_onlined;
	return NULL;
}

static struct xp_error *drain(struct xp_source *source, xp_sample_fn *take, void *context)
{
	struct sampler_source *self = (struct sampler_source *)source;
	const xenevtchn_port_or_error_t port = xenevtchn_pending(self->events);

	if (port >= 0)
		xenevtchn_unmask(self->events, port);
	for (size_t i = 0; i < self->rings.count; i++)
		XP_TRY(xp_ring_drain(&self->rings.items[i], take, context));

	const uint32_t onlined = self->rings.items[0].header->cpus_onlined;

	if (onlined == self->cpus_onlined)
		return NULL;
	self->cpus_onlined = onlined;
	return add_cpus(self);
}

static struct xp_error *drain_stints(struct xp_source *source, xp_stints_fn *take, void *context,
                                     uint64_t *lost)
{
	const struct sampler_source *self = (struct sampler_source *)source;

	*lost = 0;
	for (size_t i = 0; i < self->rings.count; i++) {
		XP_TRY(xp_ring_drain_stints(&self->rings.items[i], take, context));
		*lost += self->rings.items[i].header->stints_lost;
	}
	return NULL;
}

/** Each call fails with EINVAL for a domain under another scheduler. */
static bool is_capped(struct xp_source *source, uint16_t domid, bool was_capped)
{
	xc_interface *control = ((struct sampler_source *)source)->host->control;
	struct xen_domctl_sched_credit2 credit2;
	struct xen_domctl_sched_credit credit;

	if (!xc_sched_credit2_domain_get(control, domid, &credit2))
		return credit2.cap;
	if (!xc_sched_credit_domain_get(control, domid, &credit))
		return credit.cap;
	return errno == ESRCH && was_capped;
}

static uint64_t now(struct xp_source *source)
{
	struct xenprof_op op = { .cmd = XENPROF_OP_INFO };

	xp_sampler_call(((struct sampler_source *)source)->host, &op);
	return op.u.info.time_ns;
}

static struct xp_error *read_runstates(const struct sampler_source *self, xp_runstates *out,
                                       uint64_t *time_ns)
{
	// As many as fit, beside the operation and its result, in the one page that libxencall
	// keeps ready.
	struct xenprof_runstate batch[(XC_PAGE_SIZE - 3 * sizeof(struct xenprof_op)) /
	                              sizeof(struct xenprof_runstate)] = { 0 };
	struct xenprof_op op = { .cmd = XENPROF_OP_RUNSTATES,
		                 .u.runstates.count = XP_COUNT(batch) };

	while (op.u.runstates.count == XP_COUNT(batch)) {
		if (xp_sampler_call_into(self->host, &op, &op.u.runstates.entries, batch,
		                         sizeof(batch)))
			return xp_error_os("cannot read the vCPUs' times");
		for (const struct xenprof_runstate *vcpu = batch;
		     vcpu < batch + op.u.runstates.count; vcpu++) {
			XP_PUSH(out, (struct xp_runstate){ .domid = vcpu->domid,
			                                   .vcpu = vcpu->vcpu,
			                                   .running_ns = vcpu->running_ns,
			                                   .runnable_ns = vcpu->runnable_ns,
			                                   .blocked_ns = vcpu->blocked_ns,
			                                   .offline_ns = vcpu->offline_ns,
			                                   .since_ns = vcpu->since_ns,
			                                   .cpu = vcpu->cpu,
			                                   .state = vcpu->state,
			                                   .held = vcpu->held });
			op.u.runstates.first = ((uint32_t)vcpu->domid << 16 | vcpu->vcpu) + 1;
		}
	}
	*time_ns = op.u.runstates.time_ns;
	return NULL;
}

static void describe_events(struct sampler_source *self)
{
	self->base.nr_events = self->counters.nr_events;
	for (uint32_t i = 0; i < self->counters.nr_events; i++) {
		const struct xp_event_choice *event = &self->counters.events[i];
		// Reports share a domain's whole running time among a clock's samples.
		const bool is_partial = event->counter.flags & XENPROF_COUNTER_SKIP_ALL;

		self->base.events[i] =
			(struct xp_event){ .name = event->name,
			                   .period = event->counter.period,
			                   .period_ns = is_partial ? 0 : event->period_ns };
	}
}

static struct xp_error *account(struct xp_source *source, xp_runstates *out,
                                struct xp_totals *totals)
{
	struct sampler_source *self = (struct sampler_source *)source;
	struct xenprof_core_clock clock = { 0 };

	*totals = (struct xp_totals){ 0 };
	XP_TRY(read_runstates(self, out, &totals->time_ns));
	for (size_t i = 0; i < self->rings.count; i++) {
		const volatile struct xenprof_ring_header *header = self->rings.items[i].header;

		totals->lost += header->lost;
		totals->lost_weight += header->lost_weight;
		totals->taken += header->taken;
		xp_core_clock_add(&clock, &header->counters.clock);
	}
	if (xp_counters_correct(&self->counters, &clock)) {
		describe_events(self);
		source->periods_changed = true;
	}
	return NULL;
}

static struct xp_error *set_policy(struct xp_source *source, const struct xp_capture_policy *policy)
{
	const struct sampler_source *self = (struct sampler_source *)source;
	struct xenprof_op op = { .cmd = XENPROF_OP_SET_DOMAIN, .session = self->session };
	struct xenprof_fields fields =
		policy->fields ? *policy->fields : (struct xenprof_fields){ 0 };

	op.u.set_domain = (struct xenprof_set_domain){
		.domid = policy->domid,
		.copy = (policy->kernel_stack ? XENPROF_COPY_KERNEL_STACK : 0) |
		        (policy->user_stack ? XENPROF_COPY_USER_STACK : 0) |
		        (policy->nr_context_pages ? XENPROF_COPY_CONTEXT : 0) |
		        (policy->fields ? XENPROF_COPY_WORDS : 0),
		.nr_context_pages = policy->nr_context_pages,
	};
	// Xen looks these up among the domain's own frames, so they can be taken on trust.
	for (uint32_t i = 0; i < policy->nr_context_pages; i++)
		op.u.set_domain.context_gfns[i] = policy->context_gfns[i];
	if (xp_sampler_call_into(self->host, &op, &op.u.set_domain.fields, &fields, sizeof(fields)))
		return xp_error_os("cannot tell Xen what to copy from domain %u", policy->domid);
	return NULL;
}

static uint32_t advanced(struct xp_source *source)
{
	const struct sampler_source *self = (struct sampler_source *)source;
	uint32_t events = self->start.source == XENPROF_SOURCE_TIMER;

	for (size_t i = 0; i < self->rings.count; i++)
		events |= self->rings.items[i].header->counters.advanced;
	return events;
}

static void release(struct xp_source *source)
{
	struct sampler_source *self = (struct sampler_source *)source;
	struct xenprof_op op = { .cmd = XENPROF_OP_CLOSE };

	for (size_t i = 0; i < self->rings.count; i++)
		xenforeignmemory_unmap(self->host->memory, self->rings.items[i].header,
		                       mapped_pages(self));
	free(self->rings.items);
	// So that the memory is back when we return.
	if (self->session && !call(self, &op))
		xp_error_report(xp_sampler_await_idle(self->host));
	xenevtchn_close(self->events);
	xp_livepatch_end_session(self->host);
}

static struct xp_error *open_session(struct sampler_source *self)
{
	struct xenprof_op op = { .cmd = XENPROF_OP_OPEN, .u.open.pid = getpid() };

	XP_TRY(xp_sampler_open(self->host, &op, &op.u.open.port, &self->events));
	self->session = op.session;
	self->base.fd = xenevtchn_fd(self->events);
	fcntl(self->base.fd, F_SETFL, O_NONBLOCK);
	return NULL;
}

static struct xp_error *size_rings(struct sampler_source *self, uint32_t asked_pages)
{
	struct xp_xen_memory memory = { 0 };
	uint64_t rate = 0;

	XP_TRY(xp_xen_memory_read(self->host, &memory));
	if (asked_pages) {
		self->size = xp_ring_size_of(asked_pages);
		return xp_ring_size_check(&memory, asked_pages);
	}
	for (uint32_t i = 0; i < self->counters.nr_events; i++) {
		const struct xp_event_choice *event = &self->counters.events[i];
		const uint64_t hz =
			event->period_ns ? XP_NS_PER_S / event->period_ns + 1 : UINT64_MAX;

		rate += XP_MIN(hz, event->counter.max_rate);
	}
	self->size = xp_ring_size_for(rate, self->base.sees.stacks);
	return xp_ring_size_fit(&memory, &self->size);
}

static struct xp_error *plan_timer(struct sampler_source *self, int hz)
{
	const struct xp_event *clock = &self->base.events[0];

	self->base.name = "timer";
	self->start.source = XENPROF_SOURCE_TIMER;
	XP_TRY(xp_source_set_clock(&self->base, hz, XENPROF_MAX_TIMER_RATE));
	self->counters.nr_events = 1;
	self->counters.events[0] = (struct xp_event_choice){
		.name = "cpu-clock",
		.counter = { .period = clock->period, .max_rate = hz },
		.period_ns = clock->period_ns,
	};
	return NULL;
}

static struct xp_error *plan_counters(struct sampler_source *self,
                                      const struct xp_source_options *options,
                                      const struct xenprof_info *info)
{
	XP_AUTO(xp_error) unusable = xp_sampler_check_counters(info);

	// Here, and not by the table's next row, which would load a live patch a second time.
	if (unusable && !options->events && !strcmp(options->name, "auto")) {
		self->base.reason = XP_TAKE(unusable->message);
		return plan_timer(self, options->hz);
	}
	if (unusable)
		return XP_TAKE(unusable);
	self->start.source = XENPROF_SOURCE_COUNTERS;
	XP_TRY(xp_counters_plan(options, info, &self->counters));
	describe_events(self);
	return NULL;
}

static struct xp_error *open_sampler(const struct xp_host *host,
                                     const struct xp_source_options *options, bool by_timer,
                                     struct xp_source **out)
{
	static const struct xp_source_ops ops = {
		.start = start,
		.stop = stop,
		.drain = drain,
		.drain_stints = drain_stints,
		.is_capped = is_capped,
		.now = now,
		.account = account,
		.set_policy = set_policy,
		.advanced = advanced,
		.release = release,
	};
	struct sampler_source *self = xp_source_new(sizeof(*self), &ops, "counters");
	XP_AUTO(xp_source) source = &self->base;
	struct xenprof_info info;

	self->host = host;
	source->traits |= XP_SOURCE_SEES_XEN;
	source->sees.stacks = !options->no_stacks;
	source->sees.current_task = source->sees.new_processes = true;
	source->sees.schedule = !options->no_waits;
	XP_TRY(xp_livepatch_begin_session(host));
	XP_TRY(xp_sampler_info(host, &info));
	if (info.owner_pid)
		return xp_session_is_busy(info.owner_pid);
	XP_TRY(by_timer ? plan_timer(self, options->hz) : plan_counters(self, options, &info));

	self->start.nr_events = self->counters.nr_events;
	self->start.xen_stacks = source->sees.stacks;
	self->start.user_stack_bytes = options->stack_bytes;
	self->start.wait_interval_us =
		XENPROF_SAMPLES_PER_WAIT *
		XP_MIN(source->events[0].period_ns ?: XP_NS_PER_S / XP_DEFAULT_HZ, XP_NS_PER_S) /
		1000;
	for (uint32_t i = 0; i < self->counters.nr_events; i++)
		self->start.events[i] = self->counters.events[i].counter;

	XP_TRY(xp_sampler_await_idle(host));
	XP_TRY(size_rings(self, options->ring_pages));
	if (!source->sees.schedule)
		self->size.stints = 0;
	XP_TRY(open_session(self));
	XP_TRY(add_cpus(self));
	*out = XP_TAKE(source);
	return NULL;
}

static struct xp_error *open_counters(const struct xp_host *host,
                                      const struct xp_source_options *options,
                                      struct xp_source **out)
{
	return open_sampler(host, options, false, out);
}

static struct xp_error *open_timer(const struct xp_host *host,
                                   const struct xp_source_options *options, struct xp_source **out)
{
	return open_sampler(host, options, true, out);
}

const struct xp_source_type xp_counters_source = { .name = "counters",
	                                           .counts_events = true,
	                                           .open = open_counters };
const struct xp_source_type xp_timer_source = { .name = "timer", .open = open_timer };

// SPDX-License-Identifier: GPL-3.0-or-later
// The poll source: reads busy vCPUs' registers and stacks from dom0, on any Xen. A thread of
// its own keeps the time, so that the session's other work does not hold it up.
#include <glib.h>
#include <time.h>

#include "coordinator/poll/poller.h"

#define MAX_RATE 1000 // each poll pauses every busy vCPU
#define DRAIN_NS (250 * XP_NS_PER_MS)
#define MAX_SLEEP_NS (50 * XP_NS_PER_MS) // so that a low rate does not delay the end
#define MAX_CATCH_UP_PERIODS 4
#define CROWDED_NS                                                                                 \
	(250 * XP_NS_PER_MS)   // how long a late wake-up is taken to mean that no CPU is idle
#define MIN_PERCENT_OF_RATE 80 // below this, the user is told

struct poll_source {
	struct xp_source base;
	const struct xp_host *host;
	GThread *thread;
	_Atomic bool must_end;
	uint64_t start_ns, whole_rounds;
	uint32_t user_stack_bytes;

	GMutex lock; // for these two
	struct xp_poller *poller;
	struct xp_sample_queue queue;
};

typedef XP_ARRAY(struct xp_polled_domain) polled_domains;

/** Returns false if the thread is to end. */
static bool sleep_until(const struct poll_source *self, uint64_t due_ns)
{
	for (uint64_t ns; !self->must_end && (ns = xp_monotonic_ns()) < due_ns;) {
		ns = XP_MIN(due_ns, ns + MAX_SLEEP_NS);
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
		                &(struct timespec){ .tv_sec = ns / XP_NS_PER_S,
		                                    .tv_nsec = ns % XP_NS_PER_S },
		                NULL);
	}
	return !self->must_end;
}

/**
 * credit2 lets a vCPU that has run for less than its rate limit keep the CPU for a whole time
 * slice. So with no idle CPU, dom0 runs soonest if it wakes just after that limit.
 */
static uint64_t read_rate_limit_ns(const struct xp_host *host)
{
	struct xen_sysctl_credit2_schedule credit2;

	return xc_sched_credit2_params_get(host->control, 0, &credit2)
	               ? 0
	               : credit2.ratelimit_us * 1000ULL;
}

static void *make_rounds(void *context)
{
	struct poll_source *self = context;
	const uint64_t period = self->base.events[0].period_ns;
	const uint64_t limit_ns = read_rate_limit_ns(self->host);
	uint64_t slot = self->start_ns, crowded_until = 0;

	xp_poller_attach(self->poller);
	for (uint64_t due = slot; sleep_until(self, due);) {
		const uint64_t began = xp_monotonic_ns();

		g_mutex_lock(&self->lock);
		self->whole_rounds += xp_poller_round(self->poller, &self->queue);
		g_mutex_unlock(&self->lock);

		const uint64_t ended = xp_monotonic_ns();
		// However many guests there are, this takes at most half of one of dom0's vCPUs.
		uint64_t rest_ns = ended - began;

		if (began - due > 2 * limit_ns)
			crowded_until = ended + CROWDED_NS;
		if (ended < crowded_until)
			rest_ns = XP_MAX(rest_ns, limit_ns + limit_ns / 16 +
			                                  arc4random_uniform(limit_ns / 16));
		// Jittered, or a guest's own tick could keep in step with ours.
		slot = XP_MAX(slot, ended - XP_MIN(ended, MAX_CATCH_UP_PERIODS * period)) +
		       period / 2 + arc4random_uniform(period);
		due = XP_MAX(slot, ended + rest_ns);
	}
	return NULL;
}

static struct xp_error *start(struct xp_source *source)
{
	struct poll_source *self = (struct poll_source *)source;

	self->start_ns = xp_monotonic_ns();
	source->due_ns = self->start_ns + DRAIN_NS;
	self->thread = g_thread_new("poll", make_rounds, self);
	return NULL;
}

static void end_thread(struct poll_source *self)
{
	self->must_end = true;
	if (self->thread)
		g_thread_join(XP_TAKE(self->thread));
}

static struct xp_error *stop(struct xp_source *source)
{
	struct poll_source *self = (struct poll_source *)source;

	end_thread(self);
	source->due_ns = UINT64_MAX;

	const uint64_t length_ns = xp_monotonic_ns() - self->start_ns;
	const uint64_t periods = length_ns / source->events[0].period_ns;

	if (periods >= 100 && 100 * self->whole_rounds < MIN_PERCENT_OF_RATE * periods)
		xp_say("polling reached %.0f Hz of %.0f: dom0 waited for a CPU, or the guests "
		       "would have "
		       "been paused too long. Times are right, but rest on fewer samples",
		       (double)self->whole_rounds * XP_NS_PER_S / (double)length_ns,
		       (double)XP_NS_PER_S / (double)source->events[0].period_ns);
	return NULL;
}

static struct xp_error *drain(struct xp_source *source, xp_sample_fn *take, void *context)
{
	struct poll_source *self = (struct poll_source *)source;

	g_mutex_lock(&self->lock);
	struct xp_sample_queue queue = self->queue;

	self->queue = (struct xp_sample_queue){ .totals = queue.totals };
	g_mutex_unlock(&self->lock);
	xp_sample_queue_drain(&queue, take, context);
	if (self->thread)
		source->due_ns = xp_monotonic_ns() + DRAIN_NS;
	return NULL;
}

static uint64_t now(struct xp_source *source)
{
	(void)source;
	return xp_monotonic_ns();
}

/** Without the sampler, Xen tells dom0 no other state's time. */
static void add_running_time(xp_runstates *out, uint32_t domid, uint32_t vcpu, uint64_t running_ns)
{
	XP_PUSH(out, (struct xp_runstate){ .domid = domid,
	                                   .vcpu = vcpu,
	                                   .running_ns = running_ns,
	                                   .runnable_ns = XP_NOT_MEASURED,
	                                   .blocked_ns = XP_NOT_MEASURED,
	                                   .offline_ns = XP_NOT_MEASURED });
}

static void account_domain(const struct xp_host *host, const xc_domaininfo_t *domain,
                           xp_runstates *out, polled_domains *polled)
{
	struct xp_polled_domain about = { .domid = domain->domain,
		                          .hvm = domain->flags & XEN_DOMINF_hvm_guest };
	unsigned int width = sizeof(uint64_t);
	xc_vcpuinfo_t info;

	for (; about.nr_vcpus <= domain->max_vcpu_id &&
	       !xc_vcpu_getinfo(host->control, about.domid, about.nr_vcpus, &info);
	     about.nr_vcpus++)
		add_running_time(out, about.domid, about.nr_vcpus, info.cpu_time);
	if (!about.hvm)
		xc_domain_get_guest_width(host->control, about.domid, &width);
	// Our own vCPU cannot be polled, and the rest of dom0 alone would be a skewed picture.
	if (!about.domid || width != sizeof(uint64_t) ||
	    domain->flags & (XEN_DOMINF_shutdown | XEN_DOMINF_dying))
		return;
	about.may_map = !about.hvm || !xp_host_populates_on_demand(host, about.domid);
	XP_PUSH(polled, about);
}

static struct xp_error *account(struct xp_source *source, xp_runstates *out,
                                struct xp_totals *totals)
{
	struct poll_source *self = (struct poll_source *)source;
	const struct xp_host *host = self->host;
	XP_AUTO_FREE xc_cpuinfo_t *cpus = xp_alloc(host->max_cpus, sizeof(*cpus));
	polled_domains polled = { 0 };
	xc_domaininfo_t domain;
	int nr_cpus;

	for (uint32_t next = 0; xc_domain_getinfolist(host->control, next, 1, &domain) == 1;
	     next = domain.domain + 1)
		account_domain(host, &domain, out, &polled);
	const bool has_cpus = !xc_getcpuinfo(host->control, host->max_cpus, cpus, &nr_cpus);
	struct xp_error *error = has_cpus ? NULL : xp_error_os("cannot read the CPUs' idle times");
	const uint64_t time_ns = now(source);

	for (int cpu = 0; has_cpus && cpu < nr_cpus; cpu++)
		if (cpus[cpu].idletime)
			add_running_time(out, DOMID_IDLE, cpu, cpus[cpu].idletime);
	// Last, as the wait for a round to end must not come between the readings.
	g_mutex_lock(&self->lock);
	xp_poller_set_domains(self->poller, polled.items, polled.count);
	*totals = self->queue.totals;
	g_mutex_unlock(&self->lock);
	totals->time_ns = time_ns;
	free(polled.items);
	return error;
}

static struct xp_error *set_policy(struct xp_source *source, const struct xp_capture_policy *policy)
{
	struct poll_source *self = (struct poll_source *)source;

	if (policy->fields && !xenprof_fields_are_valid(policy->fields))
		return xp_error_new(XP_ERR_MALFORMED, "domain %u's fields make no sense",
		                    policy->domid);
	g_mutex_lock(&self->lock);
	xp_poller_set_policy(self->poller, policy, self->user_stack_bytes);
	g_mutex_unlock(&self->lock);
	return NULL;
}

static void release(struct xp_source *source)
{
	struct poll_source *self = (struct poll_source *)source;

	end_thread(self);
	xp_poller_drop(&self->poller);
	free(self->queue.bytes.items);
}

static bool enable_stacks(struct xp_poller *poller)
{
	XP_AUTO(xp_error) error = xp_poller_enable_stacks(poller);

	if (error) {
		xp_say("%s, so polled samples will have no stacks", error->message);
		xp_say("remedy: %s", error->remedy);
	}
	return !error;
}

static struct xp_error *open_poll(const struct xp_host *host,
                                  const struct xp_source_options *options, struct xp_source **out)
{
	static const struct xp_source_ops ops = {
		.start = start,
		.stop = stop,
		.drain = drain,
		.now = now,
		.account = account,
		.set_policy = set_policy,
		.release = release,
	};
	struct poll_source *self = xp_source_new(sizeof(*self), &ops, "poll");
	XP_AUTO(xp_source) source = &self->base;

	self->host = host;
	self->user_stack_bytes = options->stack_bytes;
	XP_TRY(xp_source_set_clock(source, options->hz, MAX_RATE));
	XP_TRY(xp_poller_new(host, &self->poller));
	source->traits |= XP_SOURCE_PAUSES_VCPUS;
	source->sees.stacks = !options->no_stacks && enable_stacks(self->poller);
	*out = XP_TAKE(source);
	return NULL;
}

const struct xp_source_type xp_poll_source = {
	.name = "poll",
	.drawback = "guests will be polled, and Xen's own time will not be seen",
	.open = open_poll,
};

// SPDX-License-Identifier: GPL-3.0-or-later
// The fake host's sampler, in the rows of the counters and the timer. Like the real one, it keeps
// samples until they are drained, and copies a stack only if the policy asks at the time.
#include "tests/unit/support/fake_host.h"

#define KERNEL_TEXT 0xffffffff81000000

struct fake_source {
	struct xp_source base;
	XP_ARRAY(struct xenprof_sample) samples;
	uint64_t taken;
};

static struct fake_source *running;

static gboolean sample_domain(void *domid, void *pointer, void *unused)
{
	struct xp_fake_domain *domain = pointer;

	(void)unused;
	if (domain->is_busy)
		domain->info.cpu_time += XP_FAKE_STEP_NS;
	if (domain->is_busy && running)
		XP_PUSH(&running->samples, (struct xenprof_sample){
						   .time_ns = xp_fake.now_ns - 1,
						   .ip = KERNEL_TEXT + running->taken++ % 4,
						   .domid = GPOINTER_TO_INT(domid),
						   .layer = XENPROF_LAYER_KERNEL,
						   .weight = 1,
						   .capture = domain->policy.kernel_stack,
					   });
	return false;
}

void xp_fake_take_samples(void)
{
	g_tree_foreach(xp_fake.domains, sample_domain, NULL);
}

static struct xp_error *start(struct xp_source *source)
{
	running = (struct fake_source *)source;
	xp_fake.started_ns = xp_fake.now_ns;
	return NULL;
}

static struct xp_error *stop(struct xp_source *source)
{
	(void)source;
	running = NULL;
	return NULL;
}

static struct xp_error *drain(struct xp_source *source, xp_sample_fn *take, void *context)
{
	struct fake_source *self = (struct fake_source *)source;
	const size_t size = sizeof(struct xenprof_capture) + xp_fake.stack_bytes;
	XP_AUTO_FREE struct xenprof_capture *capture = xp_alloc(1, size);

	*capture = (struct xenprof_capture){ .id = 1, .size = size };
	if (xp_fake.marks_processes)
		capture->flags =
			XENPROF_CAPTURE_WORDS | (xp_fake.has_new_process ? XENPROF_CAPTURE_NEW : 0);
	xp_fake.has_new_process = false;
	xp_fake.nr_drains++;
	// Time may pass in take(), and so the array may move.
	for (size_t i = 0; i < self->samples.count; i++) {
		const struct xenprof_sample sample = self->samples.items[i];

		take(context, 0, &sample, sample.capture ? capture : NULL);
	}
	self->samples.count = 0;
	return NULL;
}

static uint64_t now(struct xp_source *source)
{
	(void)source;
	return xp_fake.now_ns;
}

static gboolean account_domain(void *domid, void *domain, void *out)
{
	const struct xp_runstate state = {
		.domid = GPOINTER_TO_INT(domid),
		.running_ns = ((struct xp_fake_domain *)domain)->info.cpu_time,
	};

	XP_PUSH((xp_runstates *)out, state);
	return false;
}

static struct xp_error *account(struct xp_source *source, xp_runstates *out,
                                struct xp_totals *totals)
{
	g_tree_foreach(xp_fake.domains, account_domain, out);
	*totals = (struct xp_totals){ .time_ns = xp_fake.now_ns,
		                      .taken = ((struct fake_source *)source)->taken };
	return NULL;
}

static struct xp_error *set_policy(struct xp_source *source, const struct xp_capture_policy *policy)
{
	(void)source;
	if (xp_fake_domain(policy->domid))
		xp_fake_domain(policy->domid)->policy = *policy;
	return NULL;
}

static uint32_t advanced(struct xp_source *source)
{
	(void)source;
	return !xp_fake.counters_are_stuck;
}

static void release(struct xp_source *source)
{
	running = NULL;
	free(((struct fake_source *)source)->samples.items);
}

static struct xp_error *open_timer(const struct xp_host *host,
                                   const struct xp_source_options *options, struct xp_source **out)
{
	static const struct xp_source_ops ops = {
		.start = start,
		.stop = stop,
		.drain = drain,
		.now = now,
		.account = account,
		.set_policy = set_policy,
		.advanced = advanced,
		.release = release,
	};

	(void)host;
	*out = xp_source_new(sizeof(struct fake_source), &ops, "timer");
	(*out)->sees.stacks = !options->no_stacks;
	(*out)->sees.current_task = true;
	(*out)->sees.new_processes = xp_fake.marks_processes;
	return xp_source_set_clock(*out, XP_NS_PER_S / XP_FAKE_STEP_NS, INT_MAX);
}

static struct xp_error *open_counters(const struct xp_host *host,
                                      const struct xp_source_options *options,
                                      struct xp_source **out)
{
	if (xp_fake.lacks_counters)
		return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND, "no counters"), "buy some");
	XP_TRY(open_timer(host, options, out));
	(*out)->name = "counters";
	return NULL;
}

static const struct xp_source_type fake_xp_counters_source = {
	.name = "counters",
	.counts_events = true,
	.open = open_counters,
};
static const struct xp_source_type fake_xp_timer_source = { .name = "timer", .open = open_timer };

extern const struct xp_source_type xp_counters_source, xp_timer_source;
extern XP_REPLACE(xp_counters_source);
extern XP_REPLACE(xp_timer_source);

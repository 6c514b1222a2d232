// SPDX-License-Identifier: GPL-3.0-or-later
// Waits for a CPU share out Xen's own account of them, as samples share out running time. The other
// kinds have no such account, and keep their weights.
#include "lib/profile/off_cpu/collect.h"

#include <math.h>

#include "lib/profile/off_cpu/sleep.h"

struct cell {
	uint32_t site, cpu;
};

struct domain_sums {
	struct xp_off_cpu_times times;
	double waiting_ns, capped_ns; // by the samples
	double held_ns;               // by its cap, as the schedule has it
};

struct xp_off_cpu {
	const struct xp_scope *scope;
	XP_ARRAY(struct domain_sums) domains;
	struct xp_intern cells;
	XP_ARRAY(struct xp_amount) amounts;         // by cell
	XP_ARRAY(struct xp_off_cpu_sample) samples; // for a replay
	// Those that may reach past the recording's end, which is not known before.
	XP_ARRAY(struct xp_off_cpu_sample) unfinished;
};

struct xp_off_cpu *xp_off_cpu_new(const struct xp_scope *scope)
{
	struct xp_off_cpu *off_cpu = xp_alloc(1, sizeof(*off_cpu));

	off_cpu->scope = scope;
	off_cpu->cells.key_size = sizeof(struct cell);
	return off_cpu;
}

void xp_off_cpu_drop(struct xp_off_cpu **pointer)
{
	struct xp_off_cpu *off_cpu = XP_TAKE(*pointer);

	if (!off_cpu)
		return;
	free(off_cpu->domains.items);
	xp_intern_clear(&off_cpu->cells);
	free(off_cpu->amounts.items);
	free(off_cpu->samples.items);
	free(off_cpu->unfinished.items);
	free(off_cpu);
}

static struct domain_sums *sums_of(struct xp_off_cpu *off_cpu, uint32_t domain)
{
	while (off_cpu->domains.count <= domain)
		XP_PUSH(&off_cpu->domains, (struct domain_sums){ 0 });
	return &off_cpu->domains.items[domain];
}

/** The part of @span that is in the scope, in a recording that ends at @end_ns. */
static struct xp_span clip(const struct xp_scope *scope, const struct xp_recording *recording,
                           uint64_t end_ns, struct xp_span span)
{
	const uint64_t start_ns = recording->start_ns;
	const struct xp_window *window = &scope->window;

	if (window->is_set && window->to_ns < end_ns - start_ns)
		end_ns = start_ns + window->to_ns;
	return (struct xp_span){ .from_ns = XP_MAX(span.from_ns, start_ns + window->from_ns),
		                 .to_ns = XP_MIN(span.to_ns, end_ns) };
}

static void add_to_sums(struct domain_sums *sums, const struct xenprof_cause *cause, double ns,
                        double length_ns)
{
	if (cause->kind == XENPROF_CAUSE_SURVEY) {
		sums->times.surveyed_ns += length_ns;
		sums->times.io_surveyed_ns += cause->number == XENPROF_UNKNOWN ? 0 : length_ns;
		sums->times.io_wait_ns += ns;
	} else if (cause->kind == XENPROF_CAUSE_BLOCKED) {
		sums->times.threads_ns += ns;
	} else if (cause->kind == XENPROF_CAUSE_WAITING) {
		sums->waiting_ns += ns;
	} else if (cause->kind == XENPROF_CAUSE_CAPPED) {
		sums->capped_ns += ns;
	} else if (XENPROF_CAUSE_IS_QEMU(cause->kind)) {
		sums->times.qemu_ns += ns;
	}
}

static void count(struct xp_off_cpu *off_cpu, const struct xp_recording *recording, uint64_t end_ns,
                  const struct xp_off_cpu_sample *sample)
{
	const struct xp_scope *scope = off_cpu->scope;
	const struct xp_site *site = xp_site_at(recording, sample->site);
	const uint64_t to_ns = sample->time_us * 1000, span_ns = XP_MAX(sample->span_us * 1000, 1);
	const struct xp_span part =
		clip(scope, recording, end_ns,
	             (struct xp_span){ .from_ns = to_ns - span_ns, .to_ns = to_ns });

	if (part.from_ns >= part.to_ns)
		return;
	const double length_ns = part.to_ns - part.from_ns;
	const double ns = (double)sample->ns * length_ns / (double)span_ns;

	add_to_sums(sums_of(off_cpu, site->domain), &site->cause, ns, length_ns);
	if (!(xp_shown_for(&site->cause) & scope->states & XP_SHOW_OFF_CPU))
		return;
	const struct cell cell = { .site = sample->site,
		                   .cpu = scope->splits_cpus ? xp_off_cpu_cpu(site, sample)
		                                             : XP_NO_CPU };
	const uint32_t index = xp_intern(&off_cpu->cells, &cell) - 1;

	if (index == off_cpu->amounts.count)
		XP_PUSH(&off_cpu->amounts, (struct xp_amount){ 0 });
	xp_amount_add(&off_cpu->amounts.items[index],
	              (struct xp_amount){ .value = ns, .samples = 1 });
	if (!(scope->omissions & XP_OMIT_REPLAY))
		XP_PUSH(&off_cpu->samples,
		        (struct xp_off_cpu_sample){ .time_us = part.to_ns / 1000,
		                                    .ns = fmin(ns, 0x1p63),
		                                    .span_us = (part.to_ns - part.from_ns) / 1000,
		                                    .cpu = sample->cpu,
		                                    .site = sample->site });
}

void xp_off_cpu_take(struct xp_off_cpu *off_cpu, const struct xp_recording *recording,
                     const struct xp_off_cpu_sample *samples, size_t nr_samples)
{
	size_t kept = 0;

	for (size_t i = 0; i < nr_samples; i++)
		XP_PUSH(&off_cpu->unfinished, samples[i]);
	// A damaged file may put all of them in the far future, and each is to be passed but
	// rarely.
	if (off_cpu->unfinished.count > 64 * (nr_samples + 1024))
		return;
	for (size_t i = 0; i < off_cpu->unfinished.count; i++) {
		const struct xp_off_cpu_sample sample = off_cpu->unfinished.items[i];

		if (sample.time_us * 1000 <= recording->totals.time_ns)
			count(off_cpu, recording, UINT64_MAX, &sample);
		else
			off_cpu->unfinished.items[kept++] = sample;
	}
	off_cpu->unfinished.count = kept;
}

/** What the weights of a domain's samples of @kind are multiplied by. */
static double scale_of(const struct xp_profile *profile, const struct domain_sums *sums,
                       uint32_t domain, uint16_t kind)
{
	const struct xp_times *times = &profile->domains[domain].times;

	if (kind == XENPROF_CAUSE_WAITING && !isnan(xp_time_in(times, XP_RUNNABLE)))
		return times->ns[XP_RUNNABLE] / fmax(sums->waiting_ns, 1);
	if (kind == XENPROF_CAUSE_CAPPED)
		return sums->held_ns / fmax(sums->capped_ns, 1);
	if (XENPROF_CAUSE_IS_QEMU(kind))
		return fmin(xp_time_in(times, XP_OFFLINE) / fmax(sums->times.qemu_ns, 1), 1);
	return 1;
}

static void add_entry(struct xp_profile *profile, struct cell cell, struct xp_amount amount)
{
	const struct xp_recording *recording = profile->recording;
	const struct xp_site *site = xp_site_at(recording, cell.site);
	const uint32_t frame = site->stack ? xp_stack_at(recording, site->stack)->frame : 0;

	if (amount.value > 0)
		XP_PUSH(&profile->entries,
		        (struct xp_entry){ .amount = amount,
		                           .site = cell.site,
		                           .frame = frame,
		                           .domain = site->domain,
		                           .cpu = cell.cpu,
		                           .layer = frame ? xp_frame_at(recording, frame)->layer
		                                          : XP_LAYER_UNOBSERVED });
}

/** Time that Xen counted, and no sample stands for. Its site tells its kind. */
static void add_unsampled(struct xp_profile *profile, uint32_t domain, uint16_t kind, double ns)
{
	const struct xp_site site = { .domain = domain,
		                      .cause.kind = kind,
		                      .layer = XENPROF_LAYER_KERNEL };

	if (ns > 0)
		add_entry(
			profile,
			(struct cell){ .site = xp_append_rows(&profile->recording->sites, &site, 1),
		                       .cpu = XP_NO_CPU },
			(struct xp_amount){ .value = ns });
}

static void add_entries(struct xp_off_cpu *off_cpu, struct xp_profile *profile)
{
	for (uint32_t i = 0; i < off_cpu->cells.count; i++) {
		const struct cell *cell = xp_intern_key(&off_cpu->cells, i + 1);
		const struct xp_site *site = xp_site_at(profile->recording, cell->site);
		struct xp_amount amount = off_cpu->amounts.items[i];

		amount.value *= scale_of(profile, sums_of(off_cpu, site->domain), site->domain,
		                         site->cause.kind);
		add_entry(profile, *cell, amount);
	}
	for (uint32_t domain = 1;
	     profile->scope.states & XP_SHOW_WAITING && domain < profile->recording->domains.count;
	     domain++) {
		const struct domain_sums *sums = sums_of(off_cpu, domain);

		if (domain != profile->host && !sums->waiting_ns)
			add_unsampled(profile, domain, XENPROF_CAUSE_WAITING,
			              profile->domains[domain].times.ns[XP_RUNNABLE]);
		if (domain != profile->host && !sums->capped_ns)
			add_unsampled(profile, domain, XENPROF_CAUSE_CAPPED, sums->held_ns);
	}
}

/** Entries with no site are to stay last. */
static void replace_entries(struct xp_off_cpu *off_cpu, struct xp_profile *profile)
{
	XP_AUTO_FREE struct xp_entry *running = XP_TAKE(profile->entries.items);
	const size_t nr_running =
		profile->scope.states & XP_SHOW_RUNNING ? profile->entries.count : 0;

	profile->entries.count = profile->entries.capacity = 0;
	XP_RESERVE(&profile->entries, nr_running + off_cpu->cells.count + 1);
	add_entries(off_cpu, profile);
	for (size_t i = 0; i < nr_running; i++)
		if (running[i].layer != XP_LAYER_IDLE && !running[i].event)
			XP_PUSH(&profile->entries, running[i]);
	memset(profile->selected, 0, sizeof(profile->selected));
	for (size_t i = 0; i < profile->entries.count; i++)
		xp_amount_add(profile->selected, profile->entries.items[i].amount);
}

static struct xp_error *check_scope(const struct xp_profile *profile)
{
	const struct xp_session_info *session = &profile->recording->session;

	if (!profile->has_host)
		return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND, "%s has only time on the CPU",
		                                    profile->path),
		                       "use a recording that `xenprof record` made in dom0");
	if (profile->scope.grid.is_wanted)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "stacks off the CPU have no key 'time'"),
			"choose a range with --time, or export --format=html");
	if (profile->scope.states & XP_SHOW_RUNNING && !xp_is_timed(profile, 0))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s is no measure of time",
		                                    session->events[0].name),
		                       "use --off-cpu, or record without -e");
	return NULL;
}

struct xp_error *xp_off_cpu_finish(struct xp_off_cpu *off_cpu, struct xp_profile *profile)
{
	struct xp_recording *recording = profile->recording;

	for (size_t i = 0; i < off_cpu->unfinished.count; i++)
		count(off_cpu, recording, recording->end_ns, &off_cpu->unfinished.items[i]);
	// Xen cannot tell a cap from a pause that comes while the vCPU waits.
	for (size_t i = 0; i < profile->waits.cells.count; i++) {
		const struct xp_wait_cell *cell = &profile->waits.cells.items[i];

		if (cell->key.kind == XP_THIEF_CAP)
			sums_of(off_cpu, cell->key.domain)->held_ns += cell->sum.ns;
	}
	for (uint32_t domain = 1; domain < recording->domains.count; domain++) {
		const struct xp_domain_info *info = &recording->domains.items[domain].info;
		const struct xp_span life =
			clip(off_cpu->scope, recording, recording->end_ns,
		             (struct xp_span){ .from_ns = info->start_ns,
		                               .to_ns = info->end_ns ?: UINT64_MAX });
		const struct domain_sums *sums = sums_of(off_cpu, domain);
		struct xp_off_cpu_times *times = &profile->domains[domain].off_cpu;

		*times = sums->times;
		times->existed_ns = xp_span_ns(life);
		times->scheduled_ns = profile->waits.is_known ? times->existed_ns : 0;
		times->qemu_ns *= scale_of(profile, sums, domain, XENPROF_CAUSE_QEMU);
	}
	if (!profile->scope.states)
		return NULL;
	XP_TRY(check_scope(profile));
	replace_entries(off_cpu, profile);
	// The counters' events have no part in this time.
	recording->session.nr_events = 1;
	if (!(profile->scope.states & XP_SHOW_RUNNING))
		recording->session.events[0] =
			(struct xp_event){ .name = "off-cpu", .period = 1, .period_ns = 1 };
	profile->off_cpu_samples.count = off_cpu->samples.count;
	profile->off_cpu_samples.items = XP_TAKE(off_cpu->samples.items);
	return NULL;
}

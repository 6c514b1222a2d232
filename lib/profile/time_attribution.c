// SPDX-License-Identifier: GPL-3.0-or-later
// The time that each sample stands for: Xen's accounting, shared among the samples.
#include "lib/profile/time_attribution.h"

#include <math.h>

// Throttling makes many samples heavy. One that is far heavier than nearly all the rest was late.
#define LATE_FACTOR 4
#define LATE_ONE_IN 100
#define MIN_SAMPLES_OF_USUAL_WEIGHT 3
// vCPUs are read one after another, so their sum is always a little off.
#define UNACCOUNTED_NOISE 0.001

struct share {
	double time_ns;
	double per_weight;
	double lost, unobserved;
};

/** One of the host's idle vCPUs. */
struct cpu {
	double running_ns;
	double work_weight;
};

struct event_shares {
	struct share *domains;
	struct cpu *cpus;
	double work_weight, idle_weight; // on all idle vCPUs
	double host_idle_ns;
};

struct attribution {
	uint32_t nr_cpus;
	struct event_shares events[XENPROF_MAX_EVENTS];
};

static bool is_host_idle(const struct xp_profile *profile, const struct xp_entry *entry)
{
	return entry->layer == XP_LAYER_IDLE &&
	       xp_entry_site(profile, entry)->domain == profile->host;
}

static uint16_t usual_weight(const uint64_t *of_weight, uint16_t heaviest, uint64_t nr_samples)
{
	const uint64_t enough =
		XP_MIN(nr_samples, XP_MAX(nr_samples / LATE_ONE_IN, MIN_SAMPLES_OF_USUAL_WEIGHT));
	uint16_t weight = heaviest;

	for (uint64_t seen = of_weight[weight]; seen < enough;)
		seen += of_weight[--weight];
	return weight;
}

void xp_find_usual_weights(struct xp_profile *profile, const uint64_t *counts, size_t nr_counts)
{
	const struct xp_recording *recording = profile->recording;

	// An import has no accounting, and its weights are perf's shares periods.
	for (uint32_t event = 0; recording->vcpus.count && event < recording->session.nr_events;
	     event++) {
		if (!xp_is_timed(profile, event))
			continue;
		XP_AUTO_FREE uint64_t *of_weight = xp_alloc(UINT16_MAX + 1, sizeof(*of_weight));
		uint64_t nr_samples = 0;
		uint16_t heaviest = 0;

		for (uint32_t id = 1; id < nr_counts; id++) {
			const struct xp_site *site = xp_site_at(recording, id);

			if (site->event != event)
				continue;
			of_weight[site->weight] += counts[id];
			nr_samples += counts[id];
			heaviest = XP_MAX(heaviest, site->weight);
		}
		profile->usual_weight[event] = usual_weight(of_weight, heaviest, nr_samples);
	}
}

uint16_t xp_entry_weight(const struct xp_profile *profile, const struct xp_entry *entry)
{
	const uint16_t weight = xp_entry_site(profile, entry)->weight;
	const uint16_t usual = profile->usual_weight[entry->event];

	// A CPU that wakes late was idle all the while.
	return usual && weight > LATE_FACTOR * usual && !is_host_idle(profile, entry) ? usual
	                                                                              : weight;
}

static struct cpu *cpu_of(const struct attribution *attribution, uint32_t event, uint32_t vcpu)
{
	return &attribution->events[event].cpus[XP_MIN(vcpu, attribution->nr_cpus - 1)];
}

static void sum_weights(struct attribution *attribution, struct xp_profile *profile)
{
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];
		const struct xp_site *site = xp_entry_site(profile, entry);
		struct event_shares *event = &attribution->events[entry->event];
		const uint64_t weight = entry->amount.samples * site->weight;

		profile->domains[site->domain].samples[entry->event] += entry->amount.samples;
		profile->domains[site->domain].weight[entry->event] += weight;
		if (is_host_idle(profile, entry)) {
			event->idle_weight += weight;
		} else if (site->domain == profile->host) {
			cpu_of(attribution, entry->event, site->vcpu)->work_weight += weight;
			event->work_weight += weight;
		}
	}
}

static double kept_weight(const struct xp_profile *profile, uint32_t event)
{
	double weight = 0;

	for (size_t i = 0; i < profile->recording->domains.count; i++)
		weight += profile->domains[i].weight[event];
	return weight;
}

/**
 * Loss is not known by domain, but shows as time that a domain's samples are too few for. Chance
 * does the same on a small scale, so no more is called lost than the lost samples stood for.
 */
static void set_aside_loss(struct event_shares *shares, const struct xp_profile *profile,
                           uint32_t event, double busy_ns)
{
	const size_t nr_domains = profile->recording->domains.count;
	const double busy_weight = kept_weight(profile, event) - shares->idle_weight;
	const double lost_ratio = profile->lost_weight / fmax(kept_weight(profile, 0), 1);
	const double ceiling = busy_ns / fmax(busy_weight * (1 + lost_ratio), 1);
	double excess_ns = 0;

	for (size_t i = 1; i < nr_domains; i++) {
		struct share *share = &shares->domains[i];
		const double weight = profile->domains[i].weight[event];

		if (i != profile->host && weight)
			share->lost = fmax(0, share->time_ns - weight * ceiling);
		excess_ns += share->lost;
	}
	for (size_t i = 1; excess_ns && i < nr_domains; i++)
		shares->domains[i].lost *= fmin(1, busy_weight * lost_ratio * ceiling / excess_ns);
}

static double weight_after_accounting(const struct xp_profile *profile, uint32_t domain,
                                      uint32_t event)
{
	return profile->recording->domains.items[domain].accounted_until_ns
	               ? profile->domains[domain].later_weight[event]
	               : profile->domains[domain].weight[event];
}

/**
 * The idle vCPUs' states add up to the CPUs' time, but all vCPUs' running times may not: Xen drops
 * from them what a CPU's clock lags behind that of the CPU which last changed the vCPU's state.
 */
static double unaccounted_time(const struct xp_profile *profile, uint32_t event)
{
	const struct xp_recording *recording = profile->recording;
	const uint64_t until_ns = recording->domains.items[profile->host].accounted_until_ns;
	const double all_ns = xp_time_existed(&profile->domains[profile->host].times);
	double rest_ns = all_ns;

	for (uint32_t i = 1; i < recording->domains.count; i++) {
		rest_ns -= profile->domains[i].times.ns[XP_RUNNING];
		// The last moments of a domain that died between two readings.
		if (recording->domains.items[i].accounted_until_ns < until_ns)
			rest_ns -= weight_after_accounting(profile, i, event) *
			           recording->session.events[event].period_ns;
	}
	return rest_ns > UNACCOUNTED_NOISE * all_ns ? rest_ns : 0;
}

static bool shares_by_period(const struct xp_profile *profile)
{
	const struct xp_source_traits *source = &profile->source;

	if (source->follows_processes || source->misses_kernel)
		return source->is_local;
	// While it runs, the newest samples still wait for their names.
	return source->is_local && source->is_timer && !profile->recording->is_running;
}

/**
 * Each of perf's samples stands for one period. The rest of the time was spent where it may not
 * sample, or in a thread's last part of a period, and must not be spread over the samples.
 */
static void share_by_period(struct share *share, const struct xp_profile *profile, uint32_t event)
{
	const double period_ns = profile->recording->session.events[event].period_ns;
	const double rest_ns =
		fmax(0, share->time_ns - profile->domains[1].weight[event] * period_ns);

	share->per_weight = period_ns;
	share->lost = event ? 0 : profile->lost_weight * period_ns;
	share->unobserved = fmax(0, rest_ns - share->lost);
}

static void share_time(struct event_shares *shares, const struct xp_profile *profile,
                       uint32_t event)
{
	const struct xp_recording *recording = profile->recording;
	const double period_ns = recording->session.events[event].period_ns;
	struct share *host = &shares->domains[profile->host];
	double busy_ns = 0;

	for (size_t i = 1; i < recording->domains.count; i++) {
		shares->domains[i].time_ns = profile->domains[i].times.ns[XP_RUNNING] +
		                             weight_after_accounting(profile, i, event) * period_ns;
		busy_ns += i == profile->host ? 0 : shares->domains[i].time_ns;
	}
	if (shares_by_period(profile)) {
		share_by_period(&shares->domains[1], profile, event);
		return;
	}
	const double host_work_ns = fmin(host->time_ns, shares->work_weight * period_ns);

	host->per_weight = host_work_ns / fmax(shares->work_weight, 1);
	shares->host_idle_ns = host->time_ns - host_work_ns;
	if (recording->vcpus.count)
		set_aside_loss(shares, profile, event, busy_ns + host_work_ns);
	for (size_t i = 1; i < recording->domains.count; i++) {
		struct share *share = &shares->domains[i];
		const double weight = profile->domains[i].weight[event];

		if (i != profile->host && weight)
			share->per_weight = (share->time_ns - share->lost) / weight;
		else if (i != profile->host)
			share->unobserved = share->time_ns;
	}
}

static struct attribution *share_out(struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;
	const struct xp_session_info *session = &recording->session;
	struct attribution *attribution = xp_alloc(1, sizeof(*attribution));

	attribution->nr_cpus = XP_MAX(session->nr_cpus, 1);
	for (size_t i = 0; i < recording->vcpus.count; i++)
		if (recording->vcpus.items[i].domain == profile->host)
			attribution->nr_cpus =
				XP_MAX(attribution->nr_cpus, recording->vcpus.items[i].vcpu + 1);
	for (uint32_t event = 0; event < XENPROF_MAX_EVENTS; event++) {
		attribution->events[event].domains =
			xp_alloc(recording->domains.count, sizeof(struct share));
		attribution->events[event].cpus =
			xp_alloc(attribution->nr_cpus, sizeof(struct cpu));
		for (size_t i = 0; i < profile->vcpu_times.count; i++) {
			const struct xp_vcpu_times *vcpu = &profile->vcpu_times.items[i];

			if (vcpu->domain == profile->host)
				cpu_of(attribution, event, vcpu->vcpu)->running_ns =
					vcpu->times.ns[XP_RUNNING];
		}
	}
	sum_weights(attribution, profile);
	for (uint32_t event = 0; event < session->nr_events; event++)
		if (xp_is_timed(profile, event))
			share_time(&attribution->events[event], profile, event);

	// With no accounting to take it from, what was lost comes on top of what was kept.
	if (!recording->vcpus.count || !xp_is_timed(profile, 0))
		attribution->events[0].domains[profile->has_host ? profile->host : 1].lost =
			profile->lost_weight *
			(session->events[0].period_ns ?: session->events[0].period);
	return attribution;
}

static void add_unsampled(struct xp_profile *profile, uint32_t event, uint32_t domain,
                          enum xp_layer layer, uint32_t cpu, double value)
{
	if (value >= 1)
		XP_PUSH(&profile->entries, (struct xp_entry){ .amount.value = value,
		                                              .domain = domain,
		                                              .cpu = cpu,
		                                              .layer = layer,
		                                              .event = event });
}

/** By CPU, the time that its samples leave. The caller frees it. */
static double *unsampled_times(const struct attribution *attribution,
                               const struct xp_profile *profile, uint32_t event)
{
	const struct event_shares *shares = &attribution->events[event];
	double *times = xp_alloc(attribution->nr_cpus, sizeof(*times));

	// Between two readings, only samples tell on which CPU the work was.
	for (uint32_t cpu = 0; cpu < attribution->nr_cpus; cpu++)
		if (!profile->scope.window.is_set)
			times[cpu] = shares->cpus[cpu].running_ns -
			             shares->cpus[cpu].work_weight *
			                     shares->domains[profile->host].per_weight;
		else if (shares->cpus[cpu].running_ns)
			times[cpu] = xp_profile_duration_ns(profile);
	for (size_t i = 0; profile->scope.window.is_set && i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];

		if (entry->event == event && entry->cpu < attribution->nr_cpus)
			times[entry->cpu] -= entry->amount.value;
	}
	return times;
}

/** Cycle counters take no sample in halt, so there idle time is what the samples leave. */
static void add_halted_time(const struct attribution *attribution, struct xp_profile *profile,
                            uint32_t event, double idle_ns)
{
	XP_AUTO_FREE double *times = unsampled_times(attribution, profile, event);
	double sum_ns = 0;

	for (uint32_t cpu = 0; cpu < attribution->nr_cpus; cpu++)
		sum_ns += times[cpu] = fmax(0, times[cpu]);
	if (!sum_ns || !profile->scope.splits_cpus) {
		add_unsampled(profile, event, profile->host, XP_LAYER_IDLE, XP_NO_CPU, idle_ns);
		return;
	}
	for (uint32_t cpu = 0; cpu < attribution->nr_cpus; cpu++)
		add_unsampled(profile, event, profile->host, XP_LAYER_IDLE, cpu,
		              idle_ns * times[cpu] / sum_ns);
}

/** A machine's own cycle counters take no sample in halt either. */
static void add_local_idle_time(const struct attribution *attribution, struct xp_profile *profile,
                                uint32_t event)
{
	const struct xp_source_traits *source = &profile->source;

	if (source->is_local && !source->is_timer && !source->follows_processes &&
	    xp_is_timed(profile, event))
		add_unsampled(profile, event, 1, XP_LAYER_IDLE, XP_NO_CPU,
		              (double)xp_profile_duration_ns(profile) *
		                              profile->recording->session.nr_cpus -
		                      attribution->events[event].domains[1].time_ns);
}

static double value_of_weight(const struct attribution *attribution,
                              const struct xp_profile *profile, const struct xp_entry *entry)
{
	const struct xp_event *event = &profile->recording->session.events[entry->event];
	const struct event_shares *shares = &attribution->events[entry->event];

	if (!event->period_ns)
		return event->period;
	if (is_host_idle(profile, entry))
		return fmin(event->period_ns, shares->host_idle_ns / fmax(shares->idle_weight, 1));
	return shares->domains[xp_entry_site(profile, entry)->domain].per_weight;
}

static void attribution_drop(struct attribution **attribution)
{
	for (size_t i = 0; i < XENPROF_MAX_EVENTS; i++) {
		free((*attribution)->events[i].domains);
		free((*attribution)->events[i].cpus);
	}
	free(XP_TAKE(*attribution));
}

/** Where a CPU was while its sample was overdue is not known, so that time is unobserved. */
static void value_entry(struct attribution *attribution, struct xp_profile *profile,
                        struct xp_entry *entry)
{
	const struct xp_site *site = xp_entry_site(profile, entry);
	const double per_weight =
		value_of_weight(attribution, profile, entry) * entry->amount.samples;
	const uint16_t weight = xp_entry_weight(profile, entry);

	entry->amount.value = per_weight * weight;
	if (weight == site->weight)
		return;
	const struct xp_amount late = { .value = per_weight * (site->weight - weight),
		                        .samples = entry->amount.samples };

	attribution->events[entry->event].domains[site->domain].unobserved += late.value;
	xp_amount_add(&profile->late[entry->event], late);
}

void xp_attribute_time(struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;
	XP_AUTO(attribution) attribution = share_out(profile);
	double sampled[XENPROF_MAX_EVENTS] = { 0 };

	for (size_t i = 0; i < profile->entries.count; i++) {
		struct xp_entry *entry = &profile->entries.items[i];

		value_entry(attribution, profile, entry);
		sampled[entry->event] += entry->amount.value;
	}
	for (uint32_t event = 0; event < recording->session.nr_events; event++) {
		const bool is_accounted = xp_is_timed(profile, event) &&
		                          profile->domains[profile->host].times.measured;
		const double unaccounted_ns = is_accounted ? unaccounted_time(profile, event) : 0;
		double rest = -sampled[event];

		for (uint32_t i = 1; i < recording->domains.count; i++) {
			const struct share *share = &attribution->events[event].domains[i];

			add_unsampled(profile, event, i, XP_LAYER_LOST, XP_NO_CPU, share->lost);
			add_unsampled(profile, event, i, XP_LAYER_UNOBSERVED, XP_NO_CPU,
			              share->unobserved +
			                      (i == profile->host ? unaccounted_ns : 0));
			rest += share->time_ns - share->lost - share->unobserved;
		}
		add_local_idle_time(attribution, profile, event);
		if (is_accounted)
			add_halted_time(attribution, profile, event, rest);
		profile->unaccounted_ns = fmax(profile->unaccounted_ns, unaccounted_ns);
	}
}

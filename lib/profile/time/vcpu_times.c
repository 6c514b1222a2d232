// SPDX-License-Identifier: GPL-3.0-or-later
// Each vCPU's time in each state, in one interval. A recording has readings about once a second.
// Between two of them, samples tell when a domain ran.
#include "lib/profile/time/vcpu_times.h"

#include <math.h>

#include "lib/profile/time/accounting_state.h"

/** An interval's part of the time between two readings. */
struct edge {
	const struct reading *before, *after;
	uint32_t interval;
	uint64_t from_ns, to_ns; // of the interval
};

static double overlap(double from, double to, double other_from, double other_to)
{
	return fmax(0, fmin(to, other_to) - fmax(from, other_from));
}

/** What the recording's vCPU @index did from one reading to a later one. */
static struct xp_times growth_of(const struct xp_profile *profile, size_t index,
                                 const struct reading *from, const struct reading *to)
{
	const struct xp_vcpu_time *row = &profile->recording->vcpus.items[index];
	const struct xp_domain_info *info = &profile->recording->domains.items[row->domain].info;
	struct xp_times times = { .measured = (row->measured & XP_ALL_STATES) |
		                              XP_STATE_BIT(XP_RUNNING) };

	for (size_t state = 0; index < to->vcpus.count && state < XP_NR_STATES; state++) {
		const uint64_t before =
			index < from->vcpus.count ? from->vcpus.items[index].ns[state] : 0;

		times.ns[state] = fmax(0, (double)to->vcpus.items[index].ns[state] - before);
	}
	if (times.measured & XP_STATE_BIT(XP_UNKNOWN) || !profile->has_host)
		return times;
	// In format 1 a vCPU is taken to last as long as its domain. Idle vCPUs only run or wait.
	if (row->domain != profile->host || !(times.measured & XP_STATE_BIT(XP_RUNNABLE)))
		times.ns[XP_UNKNOWN] = fmax(0, overlap(from->time_ns, to->time_ns, info->start_ns,
		                                       info->end_ns ?: to->time_ns) -
		                                       xp_time_sum(&times));
	times.measured |= XP_STATE_BIT(XP_UNKNOWN);
	return times;
}

static void add_whole_intervals(struct xp_profile *profile, const struct reading *from,
                                const struct reading *to)
{
	for (size_t i = 0; i < profile->vcpu_times.count; i++) {
		const struct xp_times times = growth_of(profile, i, from, to);

		xp_times_add(&profile->vcpu_times.items[i].times, &times);
	}
	profile->lost_weight += fmax(0, (double)to->lost_weight - from->lost_weight);
}

/** One vCPU in an interval that is only partly in scope. */
struct split {
	struct xp_times whole;
	double existed_ns; // in the whole interval
	double fraction;   // of that which is in scope
	double shift_ns;   // how much more it ran in scope than if it had run evenly
};

static struct split split_vcpu(const struct edge *edge, const struct xp_profile *profile,
                               size_t index)
{
	const uint32_t domain = profile->vcpu_times.items[index].domain;
	const double end_ns = edge->after->time_ns;
	struct split split = { .whole = growth_of(profile, index, edge->before, edge->after) };
	const double running_ns = split.whole.ns[XP_RUNNING];

	split.existed_ns = profile->has_host ? xp_time_sum(&split.whole)
	                                     : fmax(end_ns - edge->before->time_ns, running_ns);
	if (split.existed_ns < 1)
		return split;
	// A vCPU that is younger than the interval existed at its end.
	const double begin_ns = index < edge->before->vcpus.count
	                                ? edge->before->time_ns
	                                : fmax(edge->before->time_ns, end_ns - split.existed_ns);

	split.fraction =
		overlap(begin_ns, end_ns, edge->from_ns, edge->to_ns) / fmax(end_ns - begin_ns, 1);
	// Where samples were lost, the lack of them says nothing.
	if (domain == profile->host || domain >= edge->before->of_domain.count ||
	    edge->after->lost_weight != edge->before->lost_weight)
		return split;
	const uint32_t cell =
		xp_intern_find(&edge->before->cells, &(struct cell){ edge->interval, domain });
	const double all = edge->before->of_domain.items[domain];
	const double in_scope = cell ? edge->before->of_cell.items[cell - 1] : 0;
	// One sample more or less is chance, and no sign that it ran unevenly.
	const double slack = in_scope && in_scope < all;

	if (!all)
		return split;
	const double sampled =
		fmin(fmax(split.fraction, (in_scope - slack) / all), (in_scope + slack) / all);
	const double most_ns = split.existed_ns * split.fraction;
	const double least_ns = most_ns - (split.existed_ns - running_ns);

	split.shift_ns =
		fmax(fmin(running_ns * sampled, most_ns), least_ns) - running_ns * split.fraction;
	return split;
}

/** What guests ran beyond an even share, the CPUs idled less, as far as they have it to give. */
static void balance_splits(const struct xp_profile *profile, struct split *splits)
{
	XP_AUTO_FREE double *rooms_ns = xp_alloc(profile->vcpu_times.count, sizeof(*rooms_ns));
	double excess_ns = 0, room_ns = 0;

	for (size_t i = 0; i < profile->vcpu_times.count; i++)
		excess_ns += splits[i].shift_ns;
	for (size_t i = 0; i < profile->vcpu_times.count; i++) {
		const double idle_ns = splits[i].whole.ns[XP_RUNNING];
		const double busy_ns = splits[i].existed_ns - idle_ns;
		const double in = splits[i].fraction;

		if (profile->vcpu_times.items[i].domain == profile->host)
			room_ns += rooms_ns[i] = excess_ns > 0
			                                 ? fmin(idle_ns * in, busy_ns * (1 - in))
			                                 : fmin(busy_ns * in, idle_ns * (1 - in));
	}
	const double scale = fabs(excess_ns) > room_ns ? room_ns / fabs(excess_ns) : 1;

	for (size_t i = 0; i < profile->vcpu_times.count; i++)
		splits[i].shift_ns = scale * (rooms_ns[i] ? -excess_ns * rooms_ns[i] / room_ns
		                                          : splits[i].shift_ns);
}

static void add_part_of_interval(const struct edge *edge, struct xp_profile *profile)
{
	const struct reading *before = edge->before, *after = edge->after;
	XP_AUTO_FREE struct split *splits = xp_alloc(profile->vcpu_times.count, sizeof(*splits));

	for (size_t i = 0; i < profile->vcpu_times.count; i++)
		splits[i] = split_vcpu(edge, profile, i);
	if (profile->has_host)
		balance_splits(profile, splits);
	for (size_t i = 0; i < profile->vcpu_times.count; i++) {
		const struct split *split = &splits[i];
		const double others_ns = split->existed_ns - split->whole.ns[XP_RUNNING];
		struct xp_times part = split->whole;

		part.ns[XP_RUNNING] =
			fmax(0, part.ns[XP_RUNNING] * split->fraction + split->shift_ns);
		for (size_t state = XP_RUNNING + 1; others_ns > 0 && state < XP_NR_STATES; state++)
			part.ns[state] *= fmax(0, split->fraction - split->shift_ns / others_ns);
		xp_times_add(&profile->vcpu_times.items[i].times, &part);
	}
	profile->lost_weight +=
		fmax(0, (double)after->lost_weight - before->lost_weight) *
		overlap(before->time_ns, after->time_ns, edge->from_ns, edge->to_ns) /
		fmax((double)after->time_ns - before->time_ns, 1);
}

static void add_range(const struct xp_accounting *accounting, uint32_t interval,
                      struct xp_profile *profile)
{
	const uint64_t *bounds_ns = accounting->bounds_ns.items + interval;

	for (size_t i = xp_reading_at(accounting, bounds_ns[0]); i + 1 < accounting->readings.count;
	     i++) {
		const struct edge edge = { .before = &accounting->readings.items[i],
			                   .after = &accounting->readings.items[i + 1],
			                   .interval = interval,
			                   .from_ns = bounds_ns[0],
			                   .to_ns = bounds_ns[1] };

		if (edge.before->time_ns >= edge.to_ns)
			break;
		if (edge.before->time_ns >= edge.from_ns && edge.after->time_ns <= edge.to_ns)
			add_whole_intervals(profile, edge.before, edge.after);
		else
			add_part_of_interval(&edge, profile);
	}
}

void xp_fill_vcpu_times(const struct xp_accounting *accounting, uint32_t interval,
                        struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;

	for (size_t i = 0; i < recording->vcpus.count; i++)
		XP_PUSH(&profile->vcpu_times,
		        (struct xp_vcpu_times){ .domain = recording->vcpus.items[i].domain,
		                                .vcpu = recording->vcpus.items[i].vcpu });
	if (!accounting->is_whole) {
		add_range(accounting, interval, profile);
	} else {
		struct reading last = { 0 };

		xp_reading_take(&last, recording, recording->totals.time_ns);
		add_whole_intervals(profile, &(struct reading){ .time_ns = recording->start_ns },
		                    &last);
		free(last.vcpus.items);
	}
	for (size_t i = 0; i < profile->vcpu_times.count; i++) {
		const struct xp_vcpu_times *vcpu = &profile->vcpu_times.items[i];

		xp_times_add(&profile->domains[vcpu->domain].times, &vcpu->times);
	}
	for (size_t i = 0; i < accounting->tallies.count; i++) {
		const struct tally *tally = &accounting->tallies.items[i];
		const size_t index = xp_tally_index(tally, interval);

		if (tally->accounted_until_ns == recording->domains.items[i].accounted_until_ns &&
		    index < tally->later.count && tally->later.items[index].interval == interval)
			memcpy(profile->domains[i].later_weight, tally->later.items[index].of_event,
			       sizeof(profile->domains[i].later_weight));
	}
	// A series has no table of vCPUs.
	if (!profile->intervals.count)
		xp_sort_vcpus(profile);
}

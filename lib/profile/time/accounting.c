// SPDX-License-Identifier: GPL-3.0-or-later
// Xen's accounting of each vCPU, for the part of a recording that is in scope. A recording has
// readings about once a second. Between two of them, samples tell when a domain ran.
#include "lib/profile/time/accounting.h"

#include <math.h>

#define MAX_KEPT_BYTES (2ULL << 30)

/** Only the readings on each side of a bound are kept, and the first and the last. */
struct reading {
	uint64_t time_ns, lost_weight;
	size_t rank;                         // how many bounds are before it
	XP_ARRAY(struct xp_vcpu_time) vcpus; // in the recording's order
	// The weight of the samples from here to the next reading, if a bound may lie between.
	XP_ARRAY(uint64_t) of_domain;
	struct xp_intern cells;
	XP_ARRAY(uint64_t) of_cell;
};

struct cell {
	uint32_t interval, domain;
};

struct later_weight {
	uint64_t interval;
	uint64_t of_event[XENPROF_MAX_EVENTS];
};

/** One domain's samples after its last accounting. */
struct tally {
	uint64_t accounted_until_ns;
	XP_ARRAY(struct later_weight) later;
};

struct xp_accounting {
	bool is_whole;                // no reading is needed but the last
	uint64_t start_ns;            // of the recording, unless is_whole
	XP_ARRAY(uint64_t) bounds_ns; // of the intervals, on the samples' clock
	size_t recent_interval, recent_reading;
	uint64_t seen_ns; // the time of the last totals that were taken
	XP_ARRAY(struct reading) readings;
	uint64_t kept_bytes;
	XP_ARRAY(struct tally) tallies; // by domain
};

/** An interval's part of the time between two readings. */
struct edge {
	const struct reading *before, *after;
	uint32_t interval;
	uint64_t from_ns, to_ns; // of the interval
};

struct xp_accounting *xp_accounting_new(const struct xp_profile *profile)
{
	struct xp_accounting *accounting = xp_alloc(1, sizeof(*accounting));
	const struct xp_window *window = &profile->scope.window;
	const uint64_t start_ns = profile->recording->start_ns;

	accounting->is_whole = !window->is_set && !profile->intervals.count;
	accounting->start_ns = accounting->is_whole ? 0 : start_ns;
	XP_PUSH(&accounting->bounds_ns, accounting->start_ns + window->from_ns);
	for (size_t i = 1; i < profile->intervals.count; i++)
		XP_PUSH(&accounting->bounds_ns, profile->intervals.items[i].span.from_ns);
	XP_PUSH(&accounting->bounds_ns,
	        window->is_set ? start_ns + XP_MIN(window->to_ns, UINT64_MAX - start_ns)
	                       : UINT64_MAX);
	return accounting;
}

static void clear_weights(struct reading *reading)
{
	reading->of_domain.count = reading->of_cell.count = 0;
	xp_intern_clear(&reading->cells);
}

void xp_accounting_drop(struct xp_accounting **pointer)
{
	struct xp_accounting *accounting = XP_TAKE(*pointer);

	if (!accounting)
		return;
	for (size_t i = 0; i < accounting->readings.count; i++) {
		struct reading *reading = &accounting->readings.items[i];

		clear_weights(reading);
		free(reading->vcpus.items);
		free(reading->of_domain.items);
		free(reading->of_cell.items);
	}
	for (size_t i = 0; i < accounting->tallies.count; i++)
		free(accounting->tallies.items[i].later.items);
	free(accounting->readings.items);
	free(accounting->bounds_ns.items);
	free(accounting->tallies.items);
	free(accounting);
}

/** How many of @count ascending times, @stride bytes apart, are before @time_ns. */
static size_t count_before(const uint64_t *times_ns, size_t stride, size_t count, uint64_t time_ns)
{
	size_t low = 0;

	while (low < count) {
		const size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)times_ns + middle * stride) < time_ns)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static size_t rank_of(const struct xp_accounting *accounting, uint64_t time_ns)
{
	return count_before(accounting->bounds_ns.items, sizeof(uint64_t),
	                    accounting->bounds_ns.count, time_ns);
}

/** The last reading that is not after @time_ns, or the first. */
static size_t reading_at(const struct xp_accounting *accounting, uint64_t time_ns)
{
	const size_t count =
		count_before(&accounting->readings.items->time_ns, sizeof(struct reading),
	                     accounting->readings.count, time_ns + 1);

	return count ? count - 1 : 0;
}

uint32_t xp_accounting_interval(struct xp_accounting *accounting, uint64_t time_ns)
{
	const uint64_t *recent = accounting->bounds_ns.items + accounting->recent_interval;

	// A sample that waited for its names may be older than the file's start.
	time_ns = XP_MAX(time_ns, accounting->start_ns);
	if (time_ns >= recent[0] && time_ns < recent[1])
		return accounting->recent_interval;
	const size_t rank = rank_of(accounting, time_ns + 1);

	if (!rank || rank == accounting->bounds_ns.count)
		return XP_NO_INTERVAL;
	return accounting->recent_interval = rank - 1;
}

static void take_reading(struct reading *reading, const struct xp_recording *recording,
                         uint64_t time_ns)
{
	const size_t count = recording->vcpus.count;

	reading->time_ns = time_ns;
	reading->lost_weight = recording->totals.lost_weight;
	reading->vcpus.count = 0;
	if (count)
		memcpy(XP_EXTEND(&reading->vcpus, count), recording->vcpus.items,
		       count * sizeof(struct xp_vcpu_time));
}

void xp_accounting_take_progress(struct xp_accounting *accounting,
                                 const struct xp_recording *recording)
{
	const uint64_t now_ns = XP_MAX(recording->totals.time_ns, accounting->start_ns);
	const size_t count = accounting->readings.count;

	accounting->seen_ns = recording->totals.time_ns;
	if (accounting->is_whole || accounting->kept_bytes > MAX_KEPT_BYTES)
		return;
	struct reading *last = count ? &accounting->readings.items[count - 1] : NULL;
	const size_t rank = rank_of(accounting, now_ns);

	if (last && now_ns <= last->time_ns) {
		take_reading(last, recording, last->time_ns);
		return;
	}
	// An agent's own recording has only estimates before its last reading.
	if (last && count > 1 && (last[-1].rank == rank || !xp_recording_host(recording))) {
		clear_weights(last);
	} else {
		last = XP_EXTEND(&accounting->readings, 1);
		*last = (struct reading){ .cells.key_size = sizeof(struct cell) };
		accounting->kept_bytes += recording->vcpus.count * sizeof(struct xp_vcpu_time);
	}
	last->rank = rank;
	take_reading(last, recording, now_ns);
}

struct xp_error *xp_accounting_check(const struct xp_accounting *accounting)
{
	if (accounting->kept_bytes <= MAX_KEPT_BYTES)
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_LIMIT, "a series of so many intervals and vCPUs is too large"),
		"give a longer --interval, or a shorter --time");
}

/** The reading whose weights a sample adds to, or NULL if no bound lies between it and the next. */
static struct reading *reading_to_weigh(struct xp_accounting *accounting, uint64_t time_ns)
{
	struct reading *readings = accounting->readings.items;
	const struct reading *last = readings + accounting->readings.count - 1;
	struct reading *reading = readings + accounting->recent_reading;

	if (time_ns < reading->time_ns || (reading < last && time_ns >= reading[1].time_ns))
		reading = readings + (accounting->recent_reading = reading_at(accounting, time_ns));
	return time_ns >= reading->time_ns && (reading == last || reading->rank != reading[1].rank)
	               ? reading
	               : NULL;
}

static void tally_edges(struct xp_accounting *accounting, const struct xp_recording *recording,
                        const struct xp_sample *samples, size_t count)
{
	const bool is_one_interval = !xp_recording_host(recording);

	for (size_t i = 0; i < count; i++) {
		const uint64_t time_ns = samples[i].time_us * 1000;
		struct reading *reading = is_one_interval ? accounting->readings.items
		                                          : reading_to_weigh(accounting, time_ns);

		if (!reading)
			continue;
		const struct xp_site *site = xp_site_at(recording, samples[i].site);
		const struct cell cell = { xp_accounting_interval(accounting, time_ns),
			                   site->domain };

		if (site->event)
			continue;
		while (reading->of_domain.count <= site->domain)
			XP_PUSH(&reading->of_domain, 0);
		reading->of_domain.items[site->domain] += site->weight;
		const uint32_t index = xp_intern(&reading->cells, &cell) - 1;

		if (index == reading->of_cell.count)
			XP_PUSH(&reading->of_cell, 0);
		reading->of_cell.items[index] += site->weight;
	}
}

/** The place for @interval in a tally, which is in order of intervals. */
static size_t count_later_before(const struct tally *tally, uint32_t interval)
{
	return tally->later.count
	               ? count_before(&tally->later.items->interval, sizeof(*tally->later.items),
	                              tally->later.count, interval)
	               : 0;
}

static void add_later(struct tally *tally, uint32_t interval, const struct xp_site *site)
{
	const size_t index = count_later_before(tally, interval),
		     after = tally->later.count - index;

	if (!after || tally->later.items[index].interval != interval) {
		(void)XP_EXTEND(&tally->later, 1);
		memmove(tally->later.items + index + 1, tally->later.items + index,
		        after * sizeof(*tally->later.items));
		tally->later.items[index] = (struct later_weight){ .interval = interval };
	}
	tally->later.items[index].of_event[site->event] += site->weight;
}

static void tally_later(struct xp_accounting *accounting, const struct xp_recording *recording,
                        const struct xp_sample *samples, size_t count)
{
	const struct xp_site *sites = xp_site_at(recording, 1);
	const struct xp_domain *domains = recording->domains.items;
	uint64_t earliest_ns = UINT64_MAX;

	// Most samples need no look at their sites, which lie far apart in memory.
	for (size_t i = 1; i < recording->domains.count; i++)
		earliest_ns = XP_MIN(earliest_ns, domains[i].accounted_until_ns ?: UINT64_MAX);
	for (size_t i = 0; i < count; i++) {
		const uint64_t time_ns = samples[i].time_us * 1000;

		if (time_ns <= earliest_ns)
			continue;
		const struct xp_site *site = &sites[samples[i].site - 1];
		const uint64_t until_ns = domains[site->domain].accounted_until_ns;

		// All the samples of a domain that has no accounting count anyway.
		if (time_ns <= until_ns || !until_ns)
			continue;
		const uint32_t interval = xp_accounting_interval(accounting, time_ns);
		struct tally *tally = &accounting->tallies.items[site->domain];

		// Every earlier sample was written before the domain's last reading was.
		if (tally->accounted_until_ns != until_ns)
			tally->later.count = 0;
		tally->accounted_until_ns = until_ns;
		if (interval != XP_NO_INTERVAL)
			add_later(tally, interval, site);
	}
}

void xp_accounting_take_samples(struct xp_accounting *accounting,
                                const struct xp_recording *recording,
                                const struct xp_sample *samples, size_t count)
{
	if (!recording->vcpus.count && accounting->is_whole)
		return;
	if (accounting->seen_ns != recording->totals.time_ns || !accounting->readings.count)
		xp_accounting_take_progress(accounting, recording);
	while (accounting->tallies.count < recording->domains.count)
		XP_PUSH(&accounting->tallies, (struct tally){ 0 });
	if (!accounting->is_whole)
		tally_edges(accounting, recording, samples, count);
	tally_later(accounting, recording, samples, count);
}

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

	for (size_t i = reading_at(accounting, bounds_ns[0]); i + 1 < accounting->readings.count;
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

void xp_accounting_fill(const struct xp_accounting *accounting, uint32_t interval,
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

		take_reading(&last, recording, recording->totals.time_ns);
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
		const size_t index = count_later_before(tally, interval);

		if (tally->accounted_until_ns == recording->domains.items[i].accounted_until_ns &&
		    index < tally->later.count && tally->later.items[index].interval == interval)
			memcpy(profile->domains[i].later_weight, tally->later.items[index].of_event,
			       sizeof(profile->domains[i].later_weight));
	}
	// A series has no table of vCPUs.
	if (!profile->intervals.count)
		xp_sort_vcpus(profile);
}

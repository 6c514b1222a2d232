// SPDX-License-Identifier: GPL-3.0-or-later
// Keeping, while a recording is read, the readings of Xen's accounting that its intervals need.
#include "lib/profile/time/accounting.h"

#include "lib/profile/time/accounting_state.h"
#include "lib/util/sort.h"

#define MAX_KEPT_BYTES (2ULL << 30)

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
	return time_ns ? xp_count_up_to(times_ns, count, stride, time_ns - 1) : 0;
}

static size_t rank_of(const struct xp_accounting *accounting, uint64_t time_ns)
{
	return count_before(accounting->bounds_ns.items, sizeof(uint64_t),
	                    accounting->bounds_ns.count, time_ns);
}

size_t xp_reading_at(const struct xp_accounting *accounting, uint64_t time_ns)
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

void xp_reading_take(struct reading *reading, const struct xp_recording *recording,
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
		xp_reading_take(last, recording, last->time_ns);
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
	xp_reading_take(last, recording, now_ns);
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
		reading = readings +
		          (accounting->recent_reading = xp_reading_at(accounting, time_ns));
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

size_t xp_tally_index(const struct tally *tally, uint32_t interval)
{
	return tally->later.count
	               ? count_before(&tally->later.items->interval, sizeof(*tally->later.items),
	                              tally->later.count, interval)
	               : 0;
}

static void add_later(struct tally *tally, uint32_t interval, const struct xp_site *site)
{
	const size_t index = xp_tally_index(tally, interval), after = tally->later.count - index;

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

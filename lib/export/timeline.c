// SPDX-License-Identifier: GPL-3.0-or-later
// Counting a profile's samples in equal slices of time.
#include "lib/export/timeline.h"

#include <glib.h>

#include "lib/profile/off_cpu/sleep.h"

#define BATCH_SAMPLES 1024
#define MAX_RESERVED_CELLS ((1 << 20) - 1)
#define MAX_SERIES_ROWS (1 << 19) // slices times domains

struct counter {
	struct xp_timeline *timeline;
	const struct xp_profile *profile;
	const uint32_t *group_of_entry;
	struct xp_slice_cell batch[BATCH_SAMPLES]; // with entries' indexes in place of groups
	size_t batch_size;
};

/** A domain that has samples may still run with none for a while, which needs an entry. */
static void add_unobserved_entries(struct xp_profile *profile)
{
	const size_t count = profile->recording->domains.count;
	XP_AUTO_FREE bool *has_one = xp_alloc(count, sizeof(*has_one));
	XP_AUTO_FREE uint32_t *instances = xp_alloc(count, sizeof(*instances));

	for (size_t i = profile->entries.count; i-- && !profile->entries.items[i].site;)
		has_one[profile->entries.items[i].domain] |=
			profile->entries.items[i].layer == XP_LAYER_UNOBSERVED;
	for (size_t i = 0; i < profile->merged.instances.count; i++)
		instances[profile->merged.instances.items[i].domain] = i;
	for (uint32_t domain = 1; profile->has_host && domain < count; domain++)
		if (!has_one[domain] && domain != profile->host &&
		    profile->domains[domain].samples[profile->event])
			XP_PUSH(&profile->entries, (struct xp_entry){ .domain = domain,
			                                              .instance = instances[domain],
			                                              .cpu = XP_NO_CPU,
			                                              .layer = XP_LAYER_UNOBSERVED,
			                                              .event = profile->event });
}

/** Filter the timeline's entries into @profile. Filters keep the order of what they leave. */
static struct xp_error *select_entries(struct xp_timeline *timeline,
                                       const struct xp_selection *selection,
                                       struct xp_profile *profile)
{
	const struct xp_entry *all = timeline->entries.items;

	if (profile->entries.count != timeline->entries.count)
		memcpy(profile->entries.items, all, timeline->entries.count * sizeof(*all));
	profile->entries.count = timeline->entries.count;
	XP_TRY(xp_selection_filter(selection, profile));
	const bool has_all = profile->entries.count == timeline->entries.count;

	for (size_t i = 0, kept = 0; i < timeline->entries.count; i++) {
		const struct xp_entry *next = &profile->entries.items[kept];
		const bool is_kept =
			has_all ||
			(kept < profile->entries.count && next->site == all[i].site &&
		         next->cpu == all[i].cpu && next->domain == all[i].domain &&
		         next->layer == all[i].layer && next->instance == all[i].instance);

		timeline->selected[i] = is_kept ? ++kept : 0;
	}
	return NULL;
}

/** Likewise it may wait with no sample for a while. A wait's entry has a site, and so comes first.
 */
static void add_unsampled_waits(struct xp_profile *profile)
{
	XP_AUTO_FREE bool *has_one = xp_alloc(profile->recording->domains.count, sizeof(*has_one));
	XP_ARRAY(struct xp_entry) added = { 0 };

	for (size_t i = 0; i < profile->entries.count; i++) {
		struct xp_entry entry = profile->entries.items[i];
		const struct xp_site site = { .domain = entry.domain,
			                      .cause.kind = XENPROF_CAUSE_WAITING,
			                      .layer = XENPROF_LAYER_KERNEL };

		if (!entry.amount.samples || has_one[entry.domain] ||
		    xp_entry_site(profile, &entry)->cause.kind != XENPROF_CAUSE_WAITING)
			continue;
		has_one[entry.domain] = true;
		XP_PUSH(&added, (struct xp_entry){ .site = xp_append_rows(
							   &profile->recording->sites, &site, 1),
		                                   .domain = entry.domain,
		                                   .instance = entry.instance,
		                                   .cpu = XP_NO_CPU,
		                                   .layer = XP_LAYER_UNOBSERVED });
	}
	const size_t count = profile->entries.count;

	if (added.count) {
		(void)XP_EXTEND(&profile->entries, added.count);
		memmove(profile->entries.items + added.count, profile->entries.items,
		        count * sizeof(*added.items));
		memcpy(profile->entries.items, added.items, added.count * sizeof(*added.items));
	}
	free(added.items);
}

static void list_hosts(struct xp_timeline *timeline, const struct xp_profile *profile)
{
	const size_t count = profile->merged.instances.count;

	timeline->host_of_instance = xp_alloc(count + 1, sizeof(*timeline->host_of_instance));
	for (size_t i = 0; i < XP_MAX(count, 1); i++) {
		const char *name = count ? profile->merged.instances.items[i].host
		                         : profile->recording->session.host;

		timeline->host_of_instance[i] =
			xp_intern_string(&timeline->hosts, name, strlen(name)) - 1;
	}
}

struct xp_error *xp_timeline_load(const struct xp_selection *selection, const char *path,
                                  const struct xp_keys *keys, struct xp_profile **profile,
                                  struct xp_timeline **out)
{
	XP_AUTO(xp_timeline) timeline = xp_alloc(1, sizeof(*timeline));
	struct xp_selection own = *selection;

	own.will_replay = own.picks_payers = true;
	own.on_progress = xp_readings_take;
	own.context = &timeline->readings;
	XP_TRY(xp_selection_load_unfiltered(&own, path, keys, profile));
	add_unobserved_entries(*profile);
	if (selection->states & XP_SHOW_WAITING)
		add_unsampled_waits(*profile);
	list_hosts(timeline, *profile);
	const size_t count = (*profile)->entries.count;

	// So that they have an end, even if there are none.
	XP_RESERVE(&timeline->entries, count + 1);
	if (count)
		memcpy(XP_EXTEND(&timeline->entries, count), (*profile)->entries.items,
		       count * sizeof(struct xp_entry));
	timeline->selected = xp_alloc(count + 1, sizeof(*timeline->selected));
	timeline->is_billed = xp_alloc(count + 1, sizeof(*timeline->is_billed));
	XP_TRY(select_entries(timeline, &own, *profile));
	for (size_t i = 0; i < count; i++)
		timeline->is_billed[i] = timeline->selected[i];
	if (selection->domain)
		XP_TRY(select_entries(timeline, selection, *profile));
	*out = XP_TAKE(timeline);
	return NULL;
}

void xp_timeline_drop(struct xp_timeline **pointer)
{
	struct xp_timeline *timeline = XP_TAKE(*pointer);

	if (!timeline)
		return;
	xp_readings_clear(&timeline->readings);
	xp_intern_clear(&timeline->cells);
	free(timeline->entries.items);
	xp_intern_clear(&timeline->hosts);
	free(timeline->host_of_instance);
	free(timeline->recorded);
	free(timeline->busy);
	free(timeline->shares);
	free(timeline->selected);
	free(timeline->is_billed);
	free(timeline->samples.items);
	xp_series_drop(&timeline->series);
	free(timeline);
}

static void count_batch(struct counter *counter)
{
	struct xp_timeline *timeline = counter->timeline;
	uint32_t ids[BATCH_SAMPLES];
	size_t count = 0;

	for (size_t i = 0; i < counter->batch_size; i++) {
		const struct xp_slice_cell cell = {
			.slice = counter->batch[i].slice,
			.group = counter->group_of_entry[counter->batch[i].group]
		};

		counter->batch[count] = cell;
		count += cell.group != 0;
	}
	xp_intern_all(&timeline->cells, counter->batch, count, ids);
	while (timeline->samples.count < timeline->cells.count)
		XP_PUSH(&timeline->samples, 0);
	for (size_t i = 0; i < count; i++)
		timeline->samples.items[ids[i] - 1]++;
	counter->batch_size = 0;
}

static void count_sample(void *context, const struct xp_entry *entry,
                         const struct xp_sample *sample)
{
	struct counter *counter = context;
	const struct xp_timeline *timeline = counter->timeline;
	const uint64_t time_ns = XP_MAX(sample->time_us * 1000, timeline->slices.start_ns) -
	                         timeline->slices.start_ns;
	const double place =
		(double)time_ns * timeline->slices.count / timeline->slices.duration_ns;
	const uint32_t slice = XP_MIN(place, timeline->slices.count - 1);
	const bool is_running =
		!counter->profile->scope.states || !xp_entry_is_off_cpu(counter->profile, entry);

	if (timeline->series && is_running)
		xp_series_add_sample(timeline->series, entry, sample, slice);
	if (timeline->hosts.count > 1 && is_running)
		timeline->busy[(size_t)xp_timeline_host(timeline, entry) * timeline->slices.count +
		               slice] += entry->amount.value / entry->amount.samples;
	counter->batch[counter->batch_size++] =
		(struct xp_slice_cell){ .slice = slice, .group = entry - timeline->entries.items };
	if (counter->batch_size == BATCH_SAMPLES)
		count_batch(counter);
}

static void find_recorded(struct xp_timeline *timeline, const struct xp_profile *profile)
{
	const size_t count = timeline->slices.count;

	timeline->recorded = xp_alloc(timeline->hosts.count * count, sizeof(double));
	for (size_t i = 0; i < timeline->hosts.count * count; i++)
		timeline->recorded[i] = 1;
	for (size_t i = 0; i < profile->merged.gaps.count; i++) {
		const struct xp_gap *gap = &profile->merged.gaps.items[i];
		struct xp_spread spread =
			xp_spread_over(timeline->slices, gap->span.from_ns, gap->span.to_ns);

		for (uint32_t host = 0; host < timeline->hosts.count; host++)
			for (; !strcmp(gap->host, xp_intern_key(&timeline->hosts, host + 1)) &&
			       spread.slice < spread.end;
			     spread.slice++)
				timeline->recorded[host * count + spread.slice] -=
					xp_spread_part(&spread) * (spread.to - spread.from);
	}
}

/** A domain that rebooted or ran on several hosts has several entries of a layer. Each host idles
 * alone. */
static void find_shares(struct xp_timeline *timeline)
{
	const struct xp_entry *last = timeline->entries.items + timeline->entries.count;
	struct xp_intern kinds = { .key_size = 4 * sizeof(uint32_t) };
	size_t count = 0;

	while (count < timeline->entries.count && !(last - count - 1)->site)
		count++;
	XP_AUTO_FREE uint32_t *ids = xp_alloc(count + 1, sizeof(*ids));
	XP_AUTO_FREE double *sums = xp_alloc(count + 1, sizeof(*sums));

	timeline->shares = xp_alloc(count + 1, sizeof(*timeline->shares));
	for (size_t i = 0; i < count; i++) {
		const struct xp_entry *entry = last - i - 1;
		const uint32_t key[] = { entry->domain, entry->layer, entry->cpu,
			                 entry->layer == XP_LAYER_IDLE
			                         ? xp_timeline_host(timeline, entry)
			                         : 0 };

		ids[i] = xp_intern(&kinds, key);
		sums[ids[i]] += entry->amount.value;
	}
	for (size_t i = 0; i < count; i++)
		timeline->shares[i] =
			sums[ids[i]] ? (last - i - 1)->amount.value / sums[ids[i]] : 1;
	xp_intern_clear(&kinds);
}

struct xp_error *xp_timeline_count(struct xp_timeline *timeline, const struct xp_profile *profile,
                                   uint32_t nr_slices, const uint32_t *group_of_entry,
                                   bool needs_series)
{
	struct xp_profile unfiltered = *profile;

	unfiltered.entries.items = timeline->entries.items;
	unfiltered.entries.count = timeline->entries.count;
	timeline->slices.count =
		CLAMP(MAX_SERIES_ROWS / profile->recording->domains.count, 1, nr_slices);
	timeline->slices.start_ns = profile->recording->start_ns + profile->scope.window.from_ns;
	timeline->slices.duration_ns = xp_profile_duration_ns(profile) ?: 1;
	find_recorded(timeline, profile);
	find_shares(timeline);
	timeline->busy =
		xp_alloc((size_t)timeline->hosts.count * timeline->slices.count, sizeof(double));
	timeline->cells.key_size = sizeof(struct xp_slice_cell);
	const uint64_t most_cells = XP_MIN(profile->selected[profile->event].samples,
	                                   profile->entries.count * timeline->slices.count);

	xp_intern_reserve(&timeline->cells, XP_MIN(most_cells, MAX_RESERVED_CELLS));
	if (needs_series)
		timeline->series = xp_series_new(profile, &timeline->readings, timeline->slices);
	struct counter counter = { .timeline = timeline,
		                   .profile = profile,
		                   .group_of_entry = group_of_entry };

	XP_TRY(xp_profile_replay(&unfiltered, count_sample, &counter));
	count_batch(&counter);
	if (timeline->series)
		xp_series_finish(timeline->series, timeline->entries.items,
		                 timeline->entries.count);
	return NULL;
}

void xp_timeline_spread(const struct xp_timeline *timeline, const struct xp_entry *entry,
                        double *values)
{
	const uint32_t count = timeline->slices.count;
	const double share =
		timeline->shares[timeline->entries.items + timeline->entries.count - 1 - entry];

	if (timeline->series && entry->layer != XP_LAYER_IDLE) {
		const double *series = xp_series_of(
			timeline->series, entry->domain,
			entry->layer == XP_LAYER_LOST ? XP_SERIES_LOST : XP_SERIES_UNOBSERVED);

		for (uint32_t slice = 0; slice < count; slice++)
			values[slice] += share * series[slice];
		return;
	}
	// A halted CPU takes no samples, so it is idle for whatever time the work leaves.
	const size_t first = (size_t)xp_timeline_host(timeline, entry) * count;
	const double *recorded = timeline->recorded + first;
	const double *busy = timeline->series && timeline->hosts.count == 1
	                             ? xp_series_busy(timeline->series, entry->cpu)
	                             : timeline->busy + first;
	double total = entry->amount.value, length = 0;

	for (uint32_t slice = 0; slice < count; slice++) {
		total += share * busy[slice];
		length += recorded[slice];
	}
	for (uint32_t slice = 0; slice < count; slice++)
		values[slice] += total * (length > 0 ? recorded[slice] / length : 1.0 / count) -
		                 share * busy[slice];
}

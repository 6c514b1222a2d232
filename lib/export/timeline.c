// SPDX-License-Identifier: GPL-3.0-or-later
// Counting a profile's samples in equal slices of time.
#include "lib/export/timeline.h"

#include <glib.h>

#define BATCH_SAMPLES 1024
#define MAX_RESERVED_CELLS ((1 << 20) - 1)
#define MAX_SERIES_ROWS (1 << 19) // slices times domains

struct counter {
	struct xp_timeline *timeline;
	const uint32_t *group_of_entry;
	struct xp_slice_cell batch[BATCH_SAMPLES]; // with entries' indexes in place of groups
	size_t batch_size;
};

/** A domain that has samples may still run with none for a while, which needs an entry. */
static void add_unobserved_entries(struct xp_profile *profile)
{
	const size_t count = profile->recording->domains.count;
	XP_AUTO_FREE bool *has_one = xp_alloc(count, sizeof(*has_one));

	for (size_t i = profile->entries.count; i-- && !profile->entries.items[i].site;)
		has_one[profile->entries.items[i].domain] |=
			profile->entries.items[i].layer == XP_LAYER_UNOBSERVED;
	for (uint32_t domain = 1; profile->has_host && domain < count; domain++)
		if (!has_one[domain] && domain != profile->host &&
		    profile->domains[domain].samples[profile->event])
			XP_PUSH(&profile->entries, (struct xp_entry){ .domain = domain,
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
			has_all || (kept < profile->entries.count && next->site == all[i].site &&
		                    next->cpu == all[i].cpu && next->domain == all[i].domain &&
		                    next->layer == all[i].layer);

		timeline->selected[i] = is_kept ? ++kept : 0;
	}
	return NULL;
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
	const size_t count = (*profile)->entries.count;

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

	if (timeline->series)
		xp_series_add_sample(timeline->series, entry, sample, slice);
	counter->batch[counter->batch_size++] =
		(struct xp_slice_cell){ .slice = slice, .group = entry - timeline->entries.items };
	if (counter->batch_size == BATCH_SAMPLES)
		count_batch(counter);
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
	timeline->has_gaps = profile->merged.gaps.count;
	timeline->cells.key_size = sizeof(struct xp_slice_cell);
	const uint64_t most_cells = XP_MIN(profile->selected[profile->event].samples,
	                                   profile->entries.count * timeline->slices.count);

	xp_intern_reserve(&timeline->cells, XP_MIN(most_cells, MAX_RESERVED_CELLS));
	if (needs_series)
		timeline->series = xp_series_new(profile, &timeline->readings, timeline->slices);
	struct counter counter = { .timeline = timeline, .group_of_entry = group_of_entry };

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

	if (timeline->series && entry->layer != XP_LAYER_IDLE) {
		const double *series = xp_series_of(
			timeline->series, entry->domain,
			entry->layer == XP_LAYER_LOST ? XP_SERIES_LOST : XP_SERIES_UNOBSERVED);

		for (uint32_t slice = 0; slice < count; slice++)
			values[slice] += series[slice];
		return;
	}
	// A halted CPU takes no samples, so it is idle for whatever time the work leaves.
	const double *busy = timeline->series ? xp_series_busy(timeline->series, entry->cpu) : NULL;
	double total = entry->amount.value;

	for (uint32_t slice = 0; busy && slice < count; slice++) {
		total += busy[slice];
		values[slice] -= busy[slice];
	}
	XP_AUTO_FREE double *recorded = xp_alloc(count, sizeof(*recorded));
	double all = 0;

	// The host's own vCPUs exist whenever it was recorded, which a history's gaps are not.
	for (unsigned int state = 0; timeline->has_gaps && timeline->series && state < XP_NR_STATES;
	     state++)
		for (uint32_t slice = 0; slice < count; slice++) {
			const double ns =
				xp_series_of(timeline->series, entry->domain, state)[slice];

			recorded[slice] += ns;
			all += ns;
		}
	for (uint32_t slice = 0; slice < count; slice++)
		values[slice] += all > 0 ? total * recorded[slice] / all : total / count;
}

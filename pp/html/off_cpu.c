// SPDX-License-Identifier: GPL-3.0-or-later
// Sharing each off-CPU entry's time among the slices that its samples span.
#include "pp/html/off_cpu.h"

#include "lib/profile/off_cpu/collect.h"
#include "lib/profile/off_cpu/sleep.h"

#define UNIT_NS 10000

struct place {
	uint32_t site, cpu;
};

/** One entry, while its units are shared out. */
struct sharing {
	uint32_t group;
	uint64_t units, units_given;
	double weight, weight_seen;
};

struct xp_amount xp_amount_in_units(const struct xp_entry *entry)
{
	const uint64_t units =
		xp_whole_number(entry->amount.value / UNIT_NS) ?: entry->amount.value > 0;

	return (struct xp_amount){ .value = (double)units * UNIT_NS, .samples = units };
}

uint8_t xp_state_number(const struct xp_profile *profile, const struct xp_entry *entry)
{
	static const char *const names[] = { "running", "waiting", "capped", "blocked", "qemu" };
	const char *name = xp_state_name(&xp_entry_site(profile, entry)->cause);
	uint8_t number = XP_COUNT(names) - 1;

	while (number && strcmp(names[number], name))
		number--;
	return number;
}

/** Rounding the sum so far, and not each part, gives out all of the units. */
static void give(struct xp_stacks *stacks, struct sharing *sharing, uint32_t slice, double weight)
{
	sharing->weight_seen += weight;
	const uint64_t due = xp_whole_number((double)sharing->units *
	                                     fmin(sharing->weight_seen / sharing->weight, 1));

	if (due <= sharing->units_given)
		return;
	XP_PUSH(&stacks->cells, (struct xp_cell_count){ .group = sharing->group,
	                                                .slice = slice,
	                                                .samples = due - sharing->units_given });
	sharing->units_given = due;
}

/** Time that Xen counted, and no sample stands for, lies where Xen counted it. */
static void give_by_accounting(struct xp_stacks *stacks, const struct xp_export *export,
                               const struct xp_entry *entry, struct sharing *sharing)
{
	const struct xp_timeline *timeline = export->timeline;
	const bool is_capped =
		xp_entry_site(export->profile, entry)->cause.kind == XENPROF_CAUSE_CAPPED;
	const double *series = timeline->series ? xp_series_of(timeline->series, entry->domain,
	                                                       is_capped ? XP_OFFLINE : XP_RUNNABLE)
	                                        : NULL;
	double sum = 0;

	for (uint32_t slice = 0; series && slice < timeline->slices.count; slice++)
		sum += fmax(series[slice], 0);
	sharing->weight = sum > 0 ? sum : timeline->slices.count;
	for (uint32_t slice = 0; slice < timeline->slices.count; slice++)
		give(stacks, sharing, slice, series && sum > 0 ? fmax(series[slice], 0) : 1);
}

static struct xp_spread spread_of(struct xp_slices slices, const struct xp_off_cpu_sample *sample)
{
	return xp_spread_over(slices, (sample->time_us - sample->span_us) * 1000,
	                      sample->time_us * 1000);
}

static uint32_t find_place(const struct xp_intern *places, const struct xp_profile *profile,
                           const struct xp_off_cpu_sample *sample)
{
	const struct place place = {
		.site = sample->site,
		.cpu = profile->scope.splits_cpus
		               ? xp_off_cpu_cpu(xp_site_at(profile->recording, sample->site),
		                                sample)
		               : XP_NO_CPU,
	};

	return xp_intern_find(places, &place);
}

void xp_add_off_cpu_cells(struct xp_stacks *stacks, const struct xp_export *export,
                          const uint32_t *groups)
{
	const struct xp_timeline *timeline = export->timeline;
	const struct xp_profile *profile = export->profile;
	const struct xp_off_cpu_sample *samples = profile->off_cpu_samples.items;
	struct xp_intern places = { .key_size = sizeof(struct place) };
	XP_AUTO_FREE struct sharing *sharings =
		xp_alloc(timeline->entries.count + 1, sizeof(*sharings));

	for (size_t i = 0; i < timeline->entries.count; i++) {
		const struct xp_entry *entry = &timeline->entries.items[i];
		struct sharing sharing = { .group = groups[i],
			                   .units = xp_amount_in_units(entry).samples };

		if (!groups[i] || !xp_entry_is_off_cpu(profile, entry))
			continue;
		if (entry->amount.samples)
			sharings[xp_intern(&places, &(struct place){ .site = entry->site,
			                                             .cpu = entry->cpu })] =
				sharing;
		else
			give_by_accounting(stacks, export, entry, &sharing);
	}
	for (size_t i = 0; i < profile->off_cpu_samples.count; i++)
		sharings[find_place(&places, profile, &samples[i])].weight += (double)samples[i].ns;
	for (size_t i = 0; i < profile->off_cpu_samples.count; i++) {
		struct sharing *sharing = &sharings[find_place(&places, profile, &samples[i])];
		struct xp_spread spread = spread_of(timeline->slices, &samples[i]);

		for (; sharing->group && spread.slice < spread.end; spread.slice++)
			give(stacks, sharing, spread.slice,
			     (double)samples[i].ns * xp_spread_part(&spread));
	}
	xp_intern_clear(&places);
}

void xp_encode_wait_weights(const struct xp_export *export, struct xp_page_columns *columns)
{
	const struct xp_profile *profile = export->profile;
	const struct xp_slices slices = export->timeline->slices;
	const size_t nr_domains = profile->recording->domains.count;
	XP_AUTO_FREE double *weights = xp_alloc(nr_domains * slices.count, sizeof(*weights));
	XP_AUTO_FREE bool *has_some = xp_alloc(nr_domains, sizeof(*has_some));
	struct xp_page_column *domains = xp_page_column_new(columns, "waits", "domain");
	struct xp_page_column *values = xp_page_column_new(columns, "waits", "weights");

	for (size_t i = 0; i < profile->off_cpu_samples.count; i++) {
		const struct xp_off_cpu_sample *sample = &profile->off_cpu_samples.items[i];
		const struct xp_site *site = xp_site_at(profile->recording, sample->site);

		if (site->cause.kind != XENPROF_CAUSE_WAITING)
			continue;
		has_some[site->domain] = !profile->domains[site->domain].is_left_out;
		for (struct xp_spread spread = spread_of(slices, sample); spread.slice < spread.end;
		     spread.slice++)
			weights[(size_t)site->domain * slices.count + spread.slice] +=
				(double)sample->ns * xp_spread_part(&spread);
	}
	for (size_t domain = 1; domain < nr_domains; domain++) {
		if (!has_some[domain])
			continue;
		xp_page_column_add(domains, domain);
		xp_page_column_add_series(values, &weights[domain * slices.count], slices.count,
		                          UNIT_NS);
	}
}

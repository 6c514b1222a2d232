// SPDX-License-Identifier: GPL-3.0-or-later
// The busiest time of a series.
#include "lib/view/time/peak.h"

#include <math.h>

// A spike seldom begins where an interval does. Neighbours with this much of its height join it.
#define SHOULDER 0.25

struct ranked {
	double key;
	uint32_t interval;
};

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return XP_ORDER(a->key, b->key) ?: XP_ORDER(a->interval, b->interval);
}

double *xp_interval_rates(const struct xp_profile *profile)
{
	double *rates = xp_alloc(profile->intervals.count, sizeof(*rates));
	uint64_t longest_ns = 0;

	for (size_t i = 0; i < profile->entries.count; i++)
		rates[profile->entries.items[i].interval] += profile->entries.items[i].amount.value;
	for (size_t i = 0; i < profile->intervals.count; i++)
		longest_ns = XP_MAX(longest_ns, profile->intervals.items[i].covered_ns);
	for (size_t i = 0; i < profile->intervals.count; i++) {
		const uint64_t ns = profile->intervals.items[i].covered_ns;

		rates[i] = ns >= XP_MIN(longest_ns / 2, XP_NS_PER_S) && ns ? rates[i] / ns : NAN;
	}
	return rates;
}

static double median_of(const double *rates, size_t count)
{
	XP_AUTO_FREE struct ranked *sorted = xp_alloc(count, sizeof(*sorted));
	size_t known = 0;

	for (size_t i = 0; i < count; i++)
		if (!isnan(rates[i]))
			sorted[known++].key = rates[i];
	qsort(sorted, known, sizeof(*sorted), compare_ranked);
	return known ? sorted[(known - 1) / 2].key : 0;
}

static void find_domain(const struct xp_profile *profile, const bool *is_in_peak,
                        struct xp_peak *peak)
{
	XP_AUTO_FREE double(*sums)[2] = xp_alloc(profile->recording->domains.count, sizeof(*sums));
	double lengths_ns[2] = { 0 }, most = 0;

	for (size_t i = 0; i < profile->intervals.count; i++)
		lengths_ns[is_in_peak[i]] += profile->intervals.items[i].covered_ns;
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];

		sums[entry->domain][is_in_peak[entry->interval]] += entry->amount.value;
	}
	for (uint32_t domain = 1; domain < profile->recording->domains.count; domain++) {
		const double usual = sums[domain][false] / fmax(lengths_ns[false], 1);
		const double then = sums[domain][true] / fmax(lengths_ns[true], 1);

		peak->rate += then;
		if (then - usual <= most)
			continue;
		most = then - usual;
		peak->domain = domain;
		peak->domain_rate = then;
		peak->domain_usual_rate = usual;
	}
}

struct xp_peak xp_find_peak(const struct xp_profile *profile, const double *rates)
{
	const size_t count = profile->intervals.count;
	const struct xp_time_step *intervals = profile->intervals.items;
	const uint64_t step_ns = profile->scope.grid.step_ns;
	XP_AUTO_FREE struct ranked *order = xp_alloc(count, sizeof(*order));
	XP_AUTO_FREE bool *is_in_peak = xp_alloc(count, sizeof(*is_in_peak));
	struct xp_peak peak = { .median_rate = median_of(rates, count) };
	size_t first = 0;
	double highest = 0;

	for (size_t i = 0; i < count; i++)
		order[i] = (struct ranked){ intervals[i].span.from_ns, i };
	qsort(order, count, sizeof(*order), compare_ranked);
	for (size_t i = 0; i < count; i++)
		if (rates[order[i].interval] > highest)
			highest = rates[order[first = i].interval];
	if (!highest)
		return peak;
	const double least = peak.median_rate + SHOULDER * (highest - peak.median_rate);
	size_t last = first;

	while (first && rates[order[first - 1].interval] > least &&
	       intervals[order[first - 1].interval].shown_ns + step_ns ==
	               intervals[order[first].interval].shown_ns)
		first--;
	while (last + 1 < count && rates[order[last + 1].interval] > least &&
	       intervals[order[last].interval].shown_ns + step_ns ==
	               intervals[order[last + 1].interval].shown_ns)
		last++;
	for (size_t i = first; i <= last; i++)
		is_in_peak[order[i].interval] = true;
	peak.shown = (struct xp_span){ intervals[order[first].interval].shown_ns,
		                       intervals[order[last].interval].shown_ns + step_ns };
	find_domain(profile, is_in_peak, &peak);
	return peak;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// The time that each sample of a series stands for.
#include "lib/profile/time/series.h"

#include "lib/profile/time/vcpu_times.h"
#include "lib/profile/time_attribution.h"

/** Put the entries in order of interval. Returns where each interval's end, for the caller to free.
 */
static size_t *sort_entries(struct xp_profile *profile)
{
	const size_t count = profile->entries.count;
	size_t *next = xp_alloc(profile->intervals.count + 1, sizeof(*next));
	XP_AUTO_FREE struct xp_entry *unsorted = profile->entries.items;

	for (size_t i = 0; i < count; i++)
		next[unsorted[i].interval + 1]++;
	for (size_t i = 0; i < profile->intervals.count; i++)
		next[i + 1] += next[i];
	profile->entries.items = xp_alloc(count + 1, sizeof(*unsorted));
	profile->entries.capacity = count + 1;
	for (size_t i = 0; i < count; i++)
		profile->entries.items[next[unsorted[i].interval]++] = unsorted[i];
	return next;
}

static void begin_interval(struct xp_profile *slice, const struct xp_time_step *interval,
                           const struct xp_entry *entries, size_t count)
{
	const uint64_t start_ns = slice->recording->start_ns;

	slice->scope.window = (struct xp_window){ .is_set = true,
		                                  .from_ns = interval->span.from_ns - start_ns,
		                                  .to_ns = interval->span.to_ns - start_ns };
	slice->entries.count = slice->vcpu_times.count = 0;
	slice->lost_weight = slice->unaccounted_ns = 0;
	memset(slice->domains, 0, slice->recording->domains.count * sizeof(*slice->domains));
	XP_RESERVE(&slice->entries, count + 1);
	memcpy(XP_EXTEND(&slice->entries, count), entries, count * sizeof(*entries));
}

void xp_attribute_series(struct xp_profile *profile, const struct xp_accounting *accounting)
{
	XP_AUTO_FREE size_t *ends = sort_entries(profile);
	XP_AUTO_FREE struct xp_domain_totals *domains =
		xp_alloc(profile->recording->domains.count, sizeof(*domains));
	struct xp_profile slice = *profile;

	slice.domains = domains;
	slice.entries = (__typeof__(slice.entries)){ 0 };
	for (size_t interval = 0, first = 0; interval < profile->intervals.count;
	     first = ends[interval++]) {
		const size_t count = ends[interval] - first;

		begin_interval(&slice, &profile->intervals.items[interval],
		               profile->entries.items + first, count);
		xp_fill_vcpu_times(accounting, interval, &slice);
		xp_attribute_time(&slice);
		memcpy(profile->entries.items + first, slice.entries.items,
		       count * sizeof(struct xp_entry));
		for (size_t i = count; i < slice.entries.count; i++) {
			slice.entries.items[i].interval = interval;
			XP_PUSH(&profile->entries, slice.entries.items[i]);
		}
		profile->lost_weight += slice.lost_weight;
		profile->unaccounted_ns += slice.unaccounted_ns;
	}
	memcpy(profile->late, slice.late, sizeof(slice.late));
	free(slice.entries.items);
	free(slice.vcpu_times.items);
}

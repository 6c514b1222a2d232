// SPDX-License-Identifier: GPL-3.0-or-later
// A profile in equal slices of time, for the exports that show when things happened.
#pragma once

#include "lib/export/series.h"
#include "lib/profile/selection.h"

struct xp_slice_cell {
	uint32_t slice, group;
};

struct xp_timeline {
	// Unfiltered, as what is idle in a slice depends on all the work in it.
	XP_ARRAY(struct xp_entry) entries;
	uint32_t *selected; // by entry: its index in the profile plus one, or 0
	bool *is_billed;    // by entry: whether the selection's bill has it
	struct xp_readings readings;
	struct xp_intern hosts;     // names; one at least
	uint32_t *host_of_instance; // indexes of those

	// xp_timeline_count() fills in the rest.
	struct xp_slices slices;
	struct xp_intern cells;
	XP_ARRAY(uint64_t) samples; // by cell
	struct xp_series *series;   // NULL without Xen's accounting
	double *recorded,
		*busy;  // by host and slice: the part that is in no gap, and the samples' time
	double *shares; // by entry with no site, from the last: its part in its domain's time of
	                // its layer
};

static inline uint32_t xp_timeline_host(const struct xp_timeline *timeline,
                                        const struct xp_entry *entry)
{
	return timeline->host_of_instance[entry->instance];
}

/** As xp_selection_load(), which also gives a timeline. */
XP_RESULT xp_timeline_load(const struct xp_selection *selection, const char *path,
                           const struct xp_keys *keys, struct xp_profile **profile,
                           struct xp_timeline **out);
void xp_timeline_drop(struct xp_timeline **timeline);

/** Count samples by slice and by @group_of_entry. Group 0 gets no cells. Very many domains get
 * fewer slices. */
XP_RESULT xp_timeline_count(struct xp_timeline *timeline, const struct xp_profile *profile,
                            uint32_t nr_slices, const uint32_t *group_of_entry, bool needs_series);

/** Add to @values, by slice, one of the timeline's entries that has no site. Chance can make idle
 * time negative. */
void xp_timeline_spread(const struct xp_timeline *timeline, const struct xp_entry *entry,
                        double *values);

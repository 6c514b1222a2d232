// SPDX-License-Identifier: GPL-3.0-or-later
// Each domain's accounted time, shared out among equal slices of a profile.
#pragma once

#include "lib/export/readings.h"
#include "lib/util/slices.h"

/** What a domain has a figure for in each slice. The vCPU states come first. */
enum xp_series_kind {
	XP_SERIES_WEIGHT = XP_NR_STATES, // of all the samples on its vCPUs
	XP_SERIES_SAMPLED,               // the time that those stand for
	XP_SERIES_LOST,
	XP_SERIES_UNOBSERVED,
	XP_NR_SERIES
};

struct xp_series;

/** NULL if the recording has no host's accounting. @profile and @readings must outlive it. */
struct xp_series *xp_series_new(const struct xp_profile *profile,
                                const struct xp_readings *readings, struct xp_slices slices);
void xp_series_drop(struct xp_series **series);

void xp_series_add_sample(struct xp_series *series, const struct xp_entry *entry,
                          const struct xp_sample *sample, uint32_t slice);
/** Share out the time. Each series then adds up to the figure in @entries, which are unfiltered. */
void xp_series_finish(struct xp_series *series, const struct xp_entry *entries, size_t count);

/** One of a domain's series, by slice. @kind is a vCPU state or an xp_series_kind. */
double *xp_series_of(const struct xp_series *series, uint32_t domain, unsigned int kind);
/** By slice, how long @cpu was busy, or all CPUs if the profile does not tell that one apart. */
const double *xp_series_busy(const struct xp_series *series, uint16_t cpu);

// SPDX-License-Identifier: GPL-3.0-or-later
// The busiest time of a series.
#pragma once

#include "lib/profile/profile.h"

/** Rates are values for each nanosecond, and so CPUs for an event that is a clock. */
struct xp_peak {
	struct xp_span shown; // on the grid. It is empty if nothing ran
	double rate, median_rate;
	uint32_t domain; // the one that was furthest above its rate at other times, or 0
	double domain_rate, domain_usual_rate;
};

/** By interval, its rate; or NAN for one so short that chance decides it. The caller frees it. */
double *xp_interval_rates(const struct xp_profile *profile);
struct xp_peak xp_find_peak(const struct xp_profile *profile, const double *rates);

// SPDX-License-Identifier: GPL-3.0-or-later
// The page of a comparison, with a differential flame graph.
#pragma once

#include <stdio.h>

#include "lib/profile/profile.h"

struct xp_diff_page {
	struct xp_profile *profiles[2]; // before and after, with only their work left
	double scales[2];               // from their values to the unit
	const char *unit;
	const char *const *summary; // lines, and then NULL
	// A change is beyond the noise if it reaches all three.
	double min_sigmas, min_percent_of_row, min_percent_of_all;
};

void xp_diff_page_print(const struct xp_diff_page *diff, FILE *out);

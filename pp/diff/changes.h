// SPDX-License-Identifier: GPL-3.0-or-later
// The rows of two profiles side by side, and which of them differ by more than sampling explains.
#pragma once

#include "pp/diff/sides.h"

// Equal runs differ by more than chance, so a change must also be this large.
#define XP_MIN_PERCENT_OF_ROW 10
#define XP_MIN_PERCENT_OF_ALL 0.5

struct xp_change {
	const char *const *labels; // one to a key, then NULL
	double before, after, sigmas;
	bool is_real;
};

/** Values are in the comparison's unit. */
struct xp_changes {
	XP_ARRAY(struct xp_change) rows; // growth, shrinkage, then noise; the largest first in each
	size_t nr_real;
	struct xp_amount totals[XP_NR_SIDES];
	double min_sigmas;
	const char **labels; // of all rows. They are the profiles'
};

/** @scales turn each side's values into the unit. Noise is left out, unless @keeps_noise. */
struct xp_changes *xp_changes_find(struct xp_profile *const *profiles, const double *scales,
                                   const struct xp_keys *keys, bool keeps_noise);
void xp_changes_drop(struct xp_changes **changes);

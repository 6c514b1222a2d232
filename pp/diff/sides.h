// SPDX-License-Identifier: GPL-3.0-or-later
// The two sides of a comparison: two sets of recordings, or two times of one set.
#pragma once

#include "lib/profile/selection.h"

enum {
	XP_BEFORE,
	XP_AFTER,
	XP_NR_SIDES
};

struct xp_sides_request {
	const char *const *operands;
	const char *against; // the value of --against, or NULL
	const char *output;  // of -o, or NULL
	const struct xp_keys *keys;
	unsigned int needs; // enum xp_need
	bool needs_stacks;
	bool makes_up_for_loss; // give each domain's lost time back to its samples
};

/** Load both. The caller drops what is in @profiles, even if this fails. */
XP_RESULT xp_load_sides(const struct xp_sides_request *request,
                        struct xp_profile *profiles[XP_NR_SIDES]);

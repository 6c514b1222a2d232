// SPDX-License-Identifier: GPL-3.0-or-later
// Grouping a profile's entries into rows.
#pragma once

#include "lib/profile/keys.h"

struct xp_row {
	const char *const *labels; // one to a key, then NULL
	struct xp_amount amount;
	const struct xp_entry *first; // one of its entries
	uint8_t event;
};

struct xp_rows {
	struct xp_keys keys;
	XP_ARRAY(struct xp_row) rows; // by event, and then the heaviest first
	const char **labels;          // of all of them
};

struct xp_rows *xp_rows_group(struct xp_profile *profile, const struct xp_keys *keys);
void xp_rows_drop(struct xp_rows **rows);

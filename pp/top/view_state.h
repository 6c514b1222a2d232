// SPDX-License-Identifier: GPL-3.0-or-later
// Where `top` is, and the rows that it has there.
#pragma once

#include "lib/profile/profile.h"

#define XP_MAX_VIEW_ROWS 1000

enum xp_view_level {
	XP_VIEW_DOMAINS,
	XP_VIEW_PROCESSES,
	XP_VIEW_FUNCTIONS,
	XP_VIEW_WAITS, // beside the domains, and not below the functions
	XP_NR_VIEW_LEVELS
};

struct xp_view_row {
	char *label; // what drilling in filters by
	char *text;
};

/** All zeros is an empty view of the domains. */
struct xp_view {
	enum xp_view_level level;
	char *path[XP_NR_VIEW_LEVELS]; // the label under the cursor at each level, or NULL
	char *title, *heading;
	int columns; // of the screen
	uint64_t window_from_ns;
	bool is_live; // the recording is still being written
	XP_ARRAY(struct xp_view_row) rows;
};

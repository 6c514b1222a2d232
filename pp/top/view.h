// SPDX-License-Identifier: GPL-3.0-or-later
// What `top` shows: the rows at one level of domain, process and function.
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

/** Fill the view from the last seconds of a running recording, or from all of a finished one. */
XP_RESULT xp_view_load(struct xp_view *view, const char *recording);
void xp_view_clear(struct xp_view *view);

/** The cursor stays on its label as rows change places. */
size_t xp_view_cursor(const struct xp_view *view);
void xp_view_move(struct xp_view *view, long rows);

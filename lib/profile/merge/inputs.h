// SPDX-License-Identifier: GPL-3.0-or-later
// The recordings that some paths name, and when each was made. A history's are known by their
// names, so that a window opens only its own.
#pragma once

#include "lib/recording/index/clock.h"
#include "lib/util/error.h"

struct xp_input {
	char *path;
	struct xp_span shown; // the times since 1970 that it may hold
	bool is_of_history;   // it may be damaged, empty or gone
};

struct xp_gap_file {
	char *path;
	uint64_t unix_ns;
};

/** All zeros is empty. */
struct xp_inputs {
	XP_ARRAY(struct xp_input) files;
	XP_ARRAY(struct xp_gap_file) gaps;
	struct xp_span recorded;
	const char *dated, *undated; // a file of each kind, or NULL
	bool has_directory;
};

/** Add a recording, or those in a directory. */
XP_RESULT xp_inputs_add(struct xp_inputs *inputs, const char *path);
void xp_inputs_clear(struct xp_inputs *inputs);

/** Whether a file of this name is read when its directory is given. */
bool xp_is_input_name(const char *name);
/** Whether @error means only that a history's file has nothing: it is empty, or was pruned. */
bool xp_is_absence(const struct xp_error *error);

// SPDX-License-Identifier: GPL-3.0-or-later
// Reading one of a history's recordings for the service. It has bytes that guests chose, so a
// process of its own does that, with no privilege and for a bounded time.
#pragma once

#include "lib/util/error.h"

struct xp_parse {
	const char *path; // the one file that it may read
	struct xp_error *(*work)(const char *path, void *context);
	void *context;
	const char *output; // the one that it may write, or NULL
	int kept_fd;        // or -1
};

XP_RESULT xp_parse_recording(struct xp_parse *parse);

// SPDX-License-Identifier: GPL-3.0-or-later
// A line of a perf map, and the images that its names go under.
#pragma once

#include "lib/recording/tables.h"

#define XP_MAX_MAP_LINE_BYTES 1024 // a longer one is cut
#define XP_IMAGE_JIT "[jit]"

struct xp_map_line {
	uint64_t start, size;
	const char *name;
};

/** The name is part of @text, which is changed. */
bool xp_map_line_parse(char *text, struct xp_map_line *out);

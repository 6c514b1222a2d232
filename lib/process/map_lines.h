// SPDX-License-Identifier: GPL-3.0-or-later
// A line of a perf map, and the images that its names go under.
#pragma once

#include "lib/util/base.h"

#define XP_MAX_MAP_LINE_BYTES 1024 // a longer one is cut
#define XP_IMAGE_JIT "[jit]"
// Of a frame that stands for a line read after its samples: the address and offset are its range.
#define XP_IMAGE_LATE_NAME "[late name]"

struct xp_map_line {
	uint64_t start, size;
	const char *name;
};

/** The name is part of @text, which is changed. */
bool xp_map_line_parse(char *text, struct xp_map_line *out);

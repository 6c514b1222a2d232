// SPDX-License-Identifier: GPL-3.0-or-later
// The lines of a text that a user may have saved with any editor, read in blocks.
#pragma once

#include <stdio.h>

#include "lib/util/error.h"
#include "pp/import/span.h"

#define XP_LINES_BLOCK_BYTES (4 * 1024 * 1024) // and so the longest line
#define XP_MAX_TITLE_LINES 100

struct xp_lines {
	FILE *in;
	const char *name;
	char *block;
	struct xp_span unread; // of the block. At the end, a last line that has no newline
	uint64_t number;       // of the line that was last taken
	bool is_last_block;
	bool has_only_returns; // in the place of newlines
};

/** Read the first block of @in, which is called @name, and check that it is text. */
XP_RESULT xp_lines_start(struct xp_lines *lines, FILE *in, const char *name);
/** Read on, once xp_lines_take() has failed in a block that is not the last. */
XP_RESULT xp_lines_refill(struct xp_lines *lines);
void xp_lines_clear(struct xp_lines *lines);

/** Take a whole line. One that ends a block waits for the next, whose start may matter to it. */
static inline bool xp_lines_take(struct xp_lines *lines, struct xp_span *line)
{
	struct xp_span rest = lines->unread;

	if (!xp_take_line(&rest, line) || (!rest.size && !lines->is_last_block))
		return false;
	lines->unread = rest;
	lines->number++;
	return true;
}

/** The refusal of @line, which was the last taken. The caller adds a remedy. */
XP_RESULT xp_lines_error(const struct xp_lines *lines, struct xp_span line, const char *why);

// SPDX-License-Identifier: GPL-3.0-or-later
// A line of folded stacks: frames from the outermost, with semicolons between them, and a count.
#pragma once

#include "pp/import/span.h"

struct xp_folded_line {
	struct xp_span stack; // may be empty
	double count;
};

bool xp_parse_folded_line(struct xp_span text, struct xp_folded_line *out);

/** What the first lines of a text look like. Blank lines and comments are not counted. */
struct xp_folded_survey {
	size_t lines, stacks;
	size_t with_callers, with_spaces, with_two_counts; // of the stacks
};

struct xp_folded_survey xp_survey_folded(struct xp_span text);

/** Take the mark of its kind, such as _[k], off a frame. Returns its letter, or 0. */
char xp_take_folded_mark(struct xp_span *frame);

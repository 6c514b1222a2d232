// SPDX-License-Identifier: GPL-3.0-or-later
// Parsing folded stacks, whose frames may hold spaces and digits.
#include "pp/import/folded_line.h"

#include "pp/import/perf_frame.h"

#define SURVEYED_LINES 2000
#define MARK_BYTES 4
// Kernel, JIT, inlined and waker in FlameGraph; async-profiler adds interpreted and C1.
#define MARKS "kjiw01"

/** FlameGraph allows a fraction. */
static bool parse_count(struct xp_span word, double *count)
{
	const char *point = memchr(word.start, '.', word.size);
	const struct xp_span digits =
		xp_span(point ? point + 1 : xp_span_end(word), xp_span_end(word));
	uint64_t whole, fraction = 0;
	double scale = 1;

	if (!xp_span_number(xp_span(word.start, point ?: xp_span_end(word)), 10, &whole) ||
	    (digits.size && !xp_span_number(digits, 10, &fraction)))
		return false;
	for (size_t i = 0; i < digits.size; i++)
		scale *= 10;
	*count = (double)whole + (double)fraction / scale;
	return true;
}

bool xp_parse_folded_line(struct xp_span text, struct xp_folded_line *out)
{
	const struct xp_span word = xp_take_last_word(&text);

	out->stack = xp_span_trim(text);
	return parse_count(word, &out->count);
}

static bool has(struct xp_span text, char character)
{
	return memchr(text.start, character, text.size);
}

struct xp_folded_survey xp_survey_folded(struct xp_span text)
{
	struct xp_folded_survey survey = { 0 };
	struct xp_folded_line folded, inner;

	for (struct xp_span raw; survey.lines < SURVEYED_LINES && xp_take_any_line(&text, &raw);) {
		const struct xp_span line = xp_span_trim(raw);
		const bool is_stack = xp_parse_folded_line(line, &folded);

		if (!line.size || (*line.start == '#' && !has(line, ';')))
			continue;
		survey.lines++;
		// perf's lines may end in an address, or in a number that follows one.
		if (!is_stack || !folded.stack.size ||
		    (!has(line, ';') && xp_perf_from_address(raw).size))
			continue;
		survey.stacks++;
		survey.with_callers += has(line, ';');
		survey.with_spaces += has(folded.stack, ' ');
		survey.with_two_counts += xp_parse_folded_line(folded.stack, &inner);
	}
	return survey;
}

char xp_take_folded_mark(struct xp_span *frame)
{
	if (frame->size <= MARK_BYTES)
		return 0;
	const char *mark = xp_span_end(*frame) - MARK_BYTES;
	const char letter = g_ascii_tolower(mark[2]);

	if (mark[0] != '_' || mark[1] != '[' || mark[3] != ']' || !strchr(MARKS, letter))
		return 0;
	frame->size -= MARK_BYTES;
	return letter;
}

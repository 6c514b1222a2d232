// SPDX-License-Identifier: GPL-3.0-or-later
// Pieces of a line, which are never copied.
#pragma once

#include <glib.h>
#include <string.h>

#include "lib/util/base.h"

#define XP_MAX_DECIMAL_DIGITS 19
#define XP_MAX_HEX_DIGITS 16
#define XP_CASE_BIT 0x20

struct xp_span {
	const char *start;
	size_t size;
};

static inline const char *xp_span_end(struct xp_span text)
{
	return text.start + text.size;
}

static inline struct xp_span xp_span(const char *start, const char *end)
{
	return (struct xp_span){ .start = start, .size = end - start };
}

static inline struct xp_span xp_span_trim(struct xp_span text)
{
	const char *start = text.start, *end = xp_span_end(text);

	while (start < end && g_ascii_isspace(*start))
		start++;
	while (start < end && g_ascii_isspace(end[-1]))
		end--;
	return xp_span(start, end);
}

/** This and the next ignore case. */
static inline bool xp_span_starts_with(struct xp_span text, const char *prefix)
{
	return text.size >= strlen(prefix) &&
	       (*text.start | XP_CASE_BIT) == (*prefix | XP_CASE_BIT) &&
	       !g_ascii_strncasecmp(text.start, prefix, strlen(prefix));
}

static inline bool xp_span_equals(struct xp_span text, const char *word)
{
	return text.size == strlen(word) && xp_span_starts_with(text, word);
}

/** Take the first word off @text, and leave the spaces after it. It is empty if there is none. */
static inline struct xp_span xp_take_first_word(struct xp_span *text)
{
	const char *start = text->start, *limit = xp_span_end(*text), *end;

	while (start < limit && g_ascii_isspace(*start))
		start++;
	for (end = start; end < limit && !g_ascii_isspace(*end);)
		end++;
	*text = xp_span(end, limit);
	return xp_span(start, end);
}

/** Take the last word off @text, and the spaces before it too. */
static inline struct xp_span xp_take_last_word(struct xp_span *text)
{
	const char *end = xp_span_end(*text), *start, *gap;

	while (end > text->start && g_ascii_isspace(end[-1]))
		end--;
	for (start = end; start > text->start && !g_ascii_isspace(start[-1]);)
		start--;
	for (gap = start; gap > text->start && g_ascii_isspace(gap[-1]);)
		gap--;
	*text = xp_span(text->start, gap);
	return xp_span(start, end);
}

static inline bool xp_span_number(struct xp_span text, int base, uint64_t *value)
{
	*value = 0;
	for (size_t i = 0; i < text.size; i++) {
		const char c = text.start[i];
		const int digit = g_ascii_isdigit(c) ? c - '0' : g_ascii_xdigit_value(c);

		if (digit < 0 || digit >= base)
			return false;
		*value = *value * base + digit;
	}
	return text.size && text.size <= (base == 16 ? XP_MAX_HEX_DIGITS : XP_MAX_DECIMAL_DIGITS);
}

/** Take the first whole line off @text. */
static inline bool xp_take_line(struct xp_span *text, struct xp_span *line)
{
	const char *newline = memchr(text->start, '\n', text->size);

	if (!newline)
		return false;
	*line = xp_span(text->start, newline);
	*text = xp_span(newline + 1, xp_span_end(*text));
	return true;
}

/** Take a line, even a last one that has no newline. */
static inline bool xp_take_any_line(struct xp_span *text, struct xp_span *line)
{
	if (xp_take_line(text, line))
		return true;
	*line = *text;
	*text = xp_span(xp_span_end(*line), xp_span_end(*line));
	return line->size;
}

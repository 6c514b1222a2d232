// SPDX-License-Identifier: GPL-3.0-or-later
// Reading a text in blocks, and refusing what is no text.
#include "pp/import/lines.h"

#include <inttypes.h>

#include "lib/recording/format.h"

#define MAX_QUOTED_BYTES 80
#define WHAT_TO_GIVE "give a perf.data, the text of `perf script`, or folded stacks"

struct xp_error *xp_lines_error(const struct xp_lines *lines, struct xp_span line, const char *why)
{
	return xp_error_new(XP_ERR_MALFORMED, "%s, line %" PRIu64 ": %s: '%.*s'", lines->name,
	                    lines->number, why, (int)XP_MIN(line.size, MAX_QUOTED_BYTES),
	                    line.start);
}

static struct xp_error *read_block(struct xp_lines *lines)
{
	struct xp_span *text = &lines->unread;

	text->start = memmove(lines->block, text->start, text->size);
	text->size +=
		fread(lines->block + text->size, 1, XP_LINES_BLOCK_BYTES - text->size, lines->in);
	if (ferror(lines->in))
		return xp_error_remedy(xp_error_os("cannot read %s", lines->name), WHAT_TO_GIVE);
	lines->is_last_block = feof(lines->in);
	lines->has_only_returns |= !lines->number && !memchr(text->start, '\n', text->size);
	if (lines->has_only_returns)
		for (char *c = lines->block; (c = memchr(c, '\r', xp_span_end(*text) - c));)
			*c = '\n';
	return NULL;
}

static struct xp_error *refuse_nul_bytes(const struct xp_lines *lines)
{
	if (!memchr(lines->unread.start, '\0', lines->unread.size))
		return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_MALFORMED,
	                                    "%s has NUL bytes: it is binary, compressed or UTF-16",
	                                    lines->name),
	                       "unpack or convert it, and pipe it to `xenprof import -`");
}

struct xp_error *xp_lines_start(struct xp_lines *lines, FILE *in, const char *name)
{
	struct xp_span *text = &lines->unread;

	*lines = (struct xp_lines){ .in = in,
		                    .name = name,
		                    .block = xp_alloc(XP_LINES_BLOCK_BYTES, 1) };
	text->start = lines->block;
	XP_TRY(read_block(lines));
	if (xp_span_starts_with(*text, "\xff\xfe") || xp_span_starts_with(*text, "\xfe\xff"))
		return xp_error_remedy(xp_error_new(XP_ERR_MALFORMED, "%s is in UTF-16", name),
		                       "convert it with `iconv -f UTF-16 -t UTF-8`");
	if (!strncmp(text->start, XP_FORMAT_MAGIC, sizeof(XP_FORMAT_MAGIC)))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "%s is a recording already", name),
			"read it with `xenprof report`");
	if (xp_span_starts_with(*text, "\xef\xbb\xbf"))
		*text = xp_span(text->start + 3, xp_span_end(*text));
	return refuse_nul_bytes(lines);
}

struct xp_error *xp_lines_refill(struct xp_lines *lines)
{
	if (lines->unread.size == XP_LINES_BLOCK_BYTES)
		return xp_error_remedy(
			xp_lines_error(lines, lines->unread,
		                       "the next line is longer than the limit of 4 MiB"),
			WHAT_TO_GIVE);
	XP_TRY(read_block(lines));
	return refuse_nul_bytes(lines);
}

void xp_lines_clear(struct xp_lines *lines)
{
	free(XP_TAKE(lines->block));
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Parsing the lines of `perf script`, whose commands and symbols may hold spaces and brackets.
#include "pp/import/perf_lines.h"

#include <glib.h>
#include <string.h>

#include "lib/recording.h"

#define MAX_DECIMAL_DIGITS 19
#define MAX_SECONDS_DIGITS 10
#define NS_DIGITS 9

static const char *end_of(struct xp_span text)
{
	return text.start + text.size;
}

static struct xp_span between(const char *start, const char *end)
{
	return (struct xp_span){ start, end - start };
}

struct xp_span xp_span_trim(struct xp_span text)
{
	const char *start = text.start, *end = end_of(text);

	while (start < end && g_ascii_isspace(*start))
		start++;
	while (start < end && g_ascii_isspace(end[-1]))
		end--;
	return between(start, end);
}

bool xp_span_starts_with(struct xp_span text, const char *prefix)
{
	return text.size >= strlen(prefix) &&
	       !g_ascii_strncasecmp(text.start, prefix, strlen(prefix));
}

static bool equals(struct xp_span text, const char *word)
{
	return text.size == strlen(word) && xp_span_starts_with(text, word);
}

static struct xp_span take_first_word(struct xp_span *text)
{
	const char *start = text->start, *end = start;

	while (end < end_of(*text) && !g_ascii_isspace(*end))
		end++;
	*text = xp_span_trim(between(end, end_of(*text)));
	return between(start, end);
}

static struct xp_span take_last_word(struct xp_span *text)
{
	const char *end = end_of(*text), *start = end;

	while (start > text->start && !g_ascii_isspace(start[-1]))
		start--;
	*text = xp_span_trim(between(text->start, start));
	return between(start, end);
}

static bool parse_number(struct xp_span text, int base, uint64_t *value)
{
	*value = 0;
	for (size_t i = 0; i < text.size; i++) {
		const int digit = g_ascii_xdigit_value(text.start[i]);

		if (digit < 0 || digit >= base)
			return false;
		*value = *value * base + digit;
	}
	return text.size && text.size <= (base == 16 ? 16 : MAX_DECIMAL_DIGITS);
}

/** SECONDS.FRACTION: with a comma in some locales. */
static bool parse_time(struct xp_span word, uint64_t *ns)
{
	const char *point =
		memchr(word.start, '.', word.size) ?: memchr(word.start, ',', word.size);
	uint64_t seconds;

	if (!point || end_of(word)[-1] != ':' || point - word.start > MAX_SECONDS_DIGITS)
		return false;
	const struct xp_span fraction = between(point + 1, end_of(word) - 1);

	if (fraction.size > NS_DIGITS || !parse_number(between(word.start, point), 10, &seconds) ||
	    !parse_number(fraction, 10, ns))
		return false;
	for (size_t i = fraction.size; i < NS_DIGITS; i++)
		*ns *= 10;
	*ns += seconds * XP_NS_PER_S;
	return true;
}

static bool parse_id(struct xp_span text, uint32_t *id)
{
	uint64_t value = UINT32_MAX;

	if (!equals(text, "-1") && !parse_number(text, 10, &value))
		return false;
	*id = value;
	return true;
}

static bool parse_task(struct xp_span word, struct xp_perf_heading *out)
{
	const char *slash = memchr(word.start, '/', word.size);

	return parse_id(slash ? between(word.start, slash) : word, &out->pid) &&
	       parse_id(slash ? between(slash + 1, end_of(word)) : word, &out->tid);
}

/** Parse from the right, since only the command can be anything. */
static bool parse_before_time(struct xp_span text, struct xp_perf_heading *out)
{
	struct xp_span rest = text, word = take_last_word(&rest);

	*out = (struct xp_perf_heading){ 0 };
	if (word.size > 2 && word.start[0] == '[' && end_of(word)[-1] == ']' &&
	    parse_id(between(word.start + 1, end_of(word) - 1), &out->cpu)) {
		out->has_cpu = out->cpu != UINT32_MAX;
		text = rest;
		word = take_last_word(&rest);
	}
	const bool has_task = parse_task(word, out);

	out->command = has_task ? rest : text;
	return has_task || out->has_cpu;
}

bool xp_parse_perf_heading(struct xp_span line, struct xp_perf_heading *out)
{
	struct xp_span rest = line, word;
	uint64_t time_ns;

	do {
		if (!rest.size)
			return false;
		word = take_first_word(&rest);
	} while (!parse_time(word, &time_ns) ||
	         !parse_before_time(xp_span_trim(between(line.start, word.start)), out));
	out->time_ns = time_ns;
	out->rest = rest;
	out->event = between(line.start, line.start);
	word = take_first_word(&rest);
	// With no event after it, a number may as well be an address.
	if (parse_number(word, 10, &out->period))
		word = take_first_word(&rest);
	else
		out->period = 0;
	if (word.size > 1 && end_of(word)[-1] == ':') {
		out->event = between(word.start, end_of(word) - 1);
		out->rest = rest;
	} else {
		out->period = 0;
	}
	return true;
}

/** Where the brackets that end @text open, if a space or nothing comes before them. */
static const char *find_image(struct xp_span text)
{
	int depth = 0;

	if (!text.size || end_of(text)[-1] != ')')
		return NULL;
	for (const char *c = end_of(text); c-- > text.start;) {
		depth += (*c == ')') - (*c == '(');
		if (!depth)
			return c == text.start || g_ascii_isspace(c[-1]) ? c : NULL;
	}
	return NULL;
}

static uint32_t layer_of(const struct xp_perf_frame *frame)
{
	const char *slash = memrchr(frame->image.start, '/', frame->image.size);
	const struct xp_span name = slash ? between(slash + 1, end_of(frame->image)) : frame->image;
	const char *suffix = memmem(name.start, name.size, ".ko", 3);

	if (equals(frame->image, "xen") || equals(name, "[xen]") ||
	    xp_span_starts_with(name, "xen-syms"))
		return XENPROF_LAYER_XEN;
	// Older versions print addresses as offsets in the file.
	if ((frame->address >> 63 && !equals(name, "[vsyscall]")) ||
	    xp_span_starts_with(name, "[kernel.") || xp_span_starts_with(name, "[guest.kernel") ||
	    xp_span_starts_with(name, "vmlinux") ||
	    (suffix && (suffix + 3 == end_of(name) || suffix[3] == '.')))
		return XENPROF_LAYER_KERNEL;
	return XENPROF_LAYER_USER;
}

bool xp_parse_perf_frame(struct xp_span line, struct xp_perf_frame *out)
{
	uint64_t offset;

	*out = (struct xp_perf_frame){ .image.start = line.start };
	if (!parse_number(take_first_word(&line), 16, &out->address))
		return false;
	const char *bracket = find_image(line);

	out->has_image = bracket;
	out->symbol = bracket ? xp_span_trim(between(line.start, bracket)) : line;
	if (bracket)
		out->image = between(bracket + 1, end_of(line) - 1);
	const char *plus = memrchr(out->symbol.start, '+', out->symbol.size);

	if (plus && xp_span_starts_with(between(plus, end_of(out->symbol)), "+0x") &&
	    parse_number(between(plus + 3, end_of(out->symbol)), 16, &offset)) {
		out->symbol.size = plus - out->symbol.start;
		out->offset = offset;
	}
	out->layer = layer_of(out);
	if (equals(out->symbol, "[unknown]"))
		out->symbol.size = 0;
	if (equals(out->image, "[unknown]"))
		out->image.size = 0;
	out->is_unmapped = out->has_image && !out->image.size && !out->symbol.size;
	return true;
}

bool xp_is_perf_source_line(struct xp_span line)
{
	const struct xp_span word = take_first_word(&line);
	const char *colon = memrchr(word.start, ':', word.size);
	uint64_t number;

	if (!word.size || (line.size && !equals(line, "(inlined)")))
		return false;
	return end_of(word)[-1] == ']' ||
	       (colon && parse_number(between(colon + 1, end_of(word)), 10, &number));
}

uint64_t xp_perf_lost_count(const struct xp_perf_heading *heading)
{
	struct xp_span rest = heading->rest;
	uint64_t count;

	if (!equals(take_first_word(&rest), "PERF_RECORD_LOST"))
		return 0;
	return parse_number(take_last_word(&rest), 10, &count) ? count : 0;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Parsing the headings of `perf script`, whose commands may hold spaces, digits and colons.
#include "pp/import/perf_heading.h"

#include "lib/recording/recording.h"
#include "pp/import/perf_frame.h"

#define MAX_SECONDS_DIGITS 10
#define NS_DIGITS 9
#define PERIOD_COLUMNS 10 // where a thread's id has 5, and an address 16
#define COMMAND_COLUMNS 16
#define LAYOUT_LINES 2000
#define RECORD "PERF_RECORD_"

/** SECONDS.FRACTION: with a comma in some locales. */
static bool parse_time(struct xp_span word, uint64_t *ns)
{
	const char *point =
		memchr(word.start, '.', word.size) ?: memchr(word.start, ',', word.size);
	uint64_t seconds;

	if (!point || xp_span_end(word)[-1] != ':' || point - word.start > MAX_SECONDS_DIGITS)
		return false;
	const struct xp_span fraction = xp_span(point + 1, xp_span_end(word) - 1);

	if (fraction.size > NS_DIGITS ||
	    !xp_span_number(xp_span(word.start, point), 10, &seconds) ||
	    !xp_span_number(fraction, 10, ns))
		return false;
	for (size_t i = fraction.size; i < NS_DIGITS; i++)
		*ns *= 10;
	*ns += seconds * XP_NS_PER_S;
	return true;
}

static bool parse_id(struct xp_span text, uint32_t *id)
{
	uint64_t value = XP_UNKNOWN_ID;

	if (!xp_span_equals(text, "-1") && !xp_span_number(text, 10, &value))
		return false;
	*id = value;
	return true;
}

static bool parse_task(struct xp_span word, struct xp_perf_heading *out)
{
	const char *slash = memchr(word.start, '/', word.size);

	return parse_id(slash ? xp_span(word.start, slash) : word, &out->pid) &&
	       parse_id(slash ? xp_span(slash + 1, xp_span_end(word)) : word, &out->tid);
}

static bool is_cpu(struct xp_span word)
{
	return word.size > 2 && word.start[0] == '[' && xp_span_end(word)[-1] == ']';
}

static struct xp_span without_date(struct xp_span text)
{
	struct xp_span rest = text;
	const struct xp_span time = xp_take_last_word(&rest);

	if (time.size < strlen("00:00:00.0") || time.start[2] != ':' || time.start[5] != ':')
		return text;
	const struct xp_span date = xp_take_last_word(&rest);

	return date.size == strlen("2000-01-01") && date.start[4] == '-' ? rest : text;
}

/** -F misc gives letters for the CPU's mode, after the task or the CPU. */
static struct xp_span without_mode(struct xp_span text, bool has_task)
{
	struct xp_span rest = text;
	const struct xp_span letters = xp_take_last_word(&rest);

	for (size_t i = 0; i < letters.size; i++)
		if (!strchr("KUHGgMESp", letters.start[i]))
			return text;
	if (!rest.size || letters.size > 3)
		return text;
	return xp_span_end(rest)[-1] == ']' || (has_task && g_ascii_isdigit(xp_span_end(rest)[-1]))
	               ? rest
	               : text;
}

/** What comes before the time. Parse from the right, since only the command can be anything. */
static bool parse_thread(struct xp_span text, bool has_task, struct xp_perf_heading *out)
{
	struct xp_span rest = text = without_mode(without_date(text), has_task);
	struct xp_span word = xp_take_last_word(&rest);

	*out = (struct xp_perf_heading){ .event.start = text.start,
		                         .pid = XP_UNKNOWN_ID,
		                         .tid = XP_UNKNOWN_ID };
	if (is_cpu(word) && parse_id(xp_span(word.start + 1, xp_span_end(word) - 1), &out->cpu)) {
		out->has_cpu = out->cpu != XP_UNKNOWN_ID;
		text = rest;
		word = xp_take_last_word(&rest);
	}
	out->command = xp_span_trim(has_task ? rest : text);
	return !has_task || parse_task(word, out);
}

/** The same, and perhaps a period, where no time stands between them. */
static bool parse_thread_and_period(struct xp_span text, bool has_task, struct xp_perf_heading *out)
{
	struct xp_span rest = text;
	const struct xp_span word = xp_take_last_word(&rest);
	const size_t columns = xp_span_end(word) - xp_span_end(rest);
	const bool is_wide = columns >= PERIOD_COLUMNS && (rest.size || columns != COMMAND_COLUMNS);
	struct xp_span before = rest;
	const struct xp_span previous = xp_take_last_word(&before);
	const bool follows_task =
		is_cpu(previous) || (has_task && memchr(previous.start, '/', previous.size) &&
	                             parse_task(previous, out));
	uint64_t period;

	if (!xp_span_number(word, 10, &period) || !(is_wide || follows_task))
		return parse_thread(text, has_task, out);
	if (!parse_thread(rest, has_task, out))
		return false;
	out->period = period;
	return true;
}

static bool is_event(struct xp_span word)
{
	return word.size > 1 && xp_span_end(word)[-1] == ':';
}

static void parse_after_time(struct xp_span rest, struct xp_perf_heading *out)
{
	out->rest = rest;
	struct xp_span word = xp_take_first_word(&rest);
	const size_t columns = rest.start - out->rest.start;
	uint64_t period;

	if (xp_span_number(word, 10, &period)) {
		const struct xp_span after_period = rest;

		word = xp_take_first_word(&rest);
		// With no event after it, a number may as well be an address.
		if (!is_event(word) && (columns <= PERIOD_COLUMNS || columns >= XP_MAX_HEX_DIGITS))
			return;
		out->period = period;
		out->rest = after_period;
	}
	if (is_event(word)) {
		out->event = xp_span(word.start, xp_span_end(word) - 1);
		out->rest = rest;
	}
}

static bool parse_by_time(struct xp_span line, bool has_task, struct xp_perf_heading *out)
{
	uint64_t time_ns;

	for (struct xp_span rest = line; rest.size;) {
		const struct xp_span word = xp_take_first_word(&rest);

		if (!is_event(word) || !parse_time(word, &time_ns) ||
		    !parse_thread(xp_span(line.start, word.start), has_task, out))
			continue;
		out->time_ns = time_ns;
		parse_after_time(rest, out);
		return true;
	}
	return false;
}

/** Where the first address is. With no stacks, a command such as cc1 is padded like one. */
static const char *find_address(struct xp_span line)
{
	if (line.size > COMMAND_COLUMNS && line.start[COMMAND_COLUMNS] == ' ' &&
	    line.start[COMMAND_COLUMNS - 1] != ' ')
		line = xp_span(line.start + COMMAND_COLUMNS, xp_span_end(line));
	return xp_perf_from_address(line).start;
}

static bool parse_by_event(struct xp_span line, bool has_task, struct xp_perf_heading *out)
{
	bool is_found = false;

	for (struct xp_span rest = xp_span(line.start, find_address(line)); rest.size;) {
		const struct xp_span word = xp_take_first_word(&rest);
		const bool is_record = xp_span_starts_with(word, RECORD);
		struct xp_perf_heading parsed;

		if ((!is_record && !is_event(word)) ||
		    !parse_thread_and_period(xp_span(line.start, word.start), has_task, &parsed))
			continue;
		*out = parsed;
		if (!is_record)
			out->event = xp_span(word.start, xp_span_end(word) - 1);
		out->rest = xp_span(is_record ? word.start : rest.start, xp_span_end(line));
		// Until then, the colon may be in the command.
		if (is_record || rest.start - line.start > COMMAND_COLUMNS)
			return true;
		is_found = true;
	}
	return is_found;
}

static bool parse_by_address(struct xp_span line, bool has_task, struct xp_perf_heading *out)
{
	const char *end =
		memmem(line.start, line.size, RECORD, strlen(RECORD)) ?: find_address(line);

	if (!parse_thread_and_period(xp_span(line.start, end), has_task, out))
		return false;
	out->rest = xp_span(end, xp_span_end(line));
	// perf ends each field with a space, which tells a lone command from a title.
	return out->command.size < COMMAND_COLUMNS &&
	       (has_task || out->rest.size || xp_span_end(line)[-1] == ' ');
}

bool xp_parse_perf_heading(struct xp_perf_layout layout, struct xp_span line,
                           struct xp_span following, struct xp_perf_heading *out)
{
	line.size -= line.size && xp_span_end(line)[-1] == '\r';
	// A thread's name can start as a comment does, but no stack follows a comment.
	if (!line.size || (*line.start == '#' && (line.size == 1 || line.start[1] == ' ') &&
	                   !(following.size && *following.start == '\t')))
		return false;
	if (layout.anchor == XP_PERF_NO_HEADINGS ||
	    ((layout.anchor != XP_PERF_BY_TIME || *line.start == '|') && xp_is_perf_detail(line)))
		return false;
	if (layout.anchor == XP_PERF_BY_ADDRESS)
		return parse_by_address(line, layout.has_task, out);
	if (!(layout.anchor == XP_PERF_BY_TIME ? parse_by_time
	                                       : parse_by_event)(line, layout.has_task, out))
		return false;
	// With no task, a title such as "Note: slow" would do for a heading.
	return layout.has_task || out->has_cpu || out->period ||
	       (out->time_ns && out->event.size) || !xp_span_trim(out->rest).size ||
	       xp_perf_from_address(out->rest).size || !xp_is_perf_sample(out);
}

bool xp_is_perf_sample(const struct xp_perf_heading *heading)
{
	return !xp_span_starts_with(xp_span_trim(heading->rest), RECORD) &&
	       !xp_span_starts_with(heading->event, RECORD) &&
	       !xp_span_equals(heading->event, "metric");
}

uint64_t xp_perf_lost_count(const struct xp_perf_heading *heading)
{
	struct xp_span rest = heading->rest;
	uint64_t count;

	if (!xp_span_equals(xp_take_first_word(&rest), "PERF_RECORD_LOST"))
		return 0;
	return xp_span_number(xp_take_last_word(&rest), 10, &count) ? count : 0;
}

static size_t count_headings(struct xp_span text, enum xp_perf_anchor anchor, bool has_task)
{
	struct xp_perf_heading heading;
	struct xp_span line;
	size_t count = 0;

	for (size_t i = 0; i < LAYOUT_LINES && xp_take_any_line(&text, &line); i++)
		count += line.size && *line.start != '\t' &&
		         xp_parse_perf_heading(
				 (struct xp_perf_layout){ .anchor = anchor, .has_task = has_task },
				 line, text, &heading);
	return count;
}

size_t xp_count_timed_headings(struct xp_span text)
{
	return count_headings(text, XP_PERF_BY_TIME, false);
}

/** Whether some line is a stack's frame, or else has a frame of its own. */
static bool has_frames(struct xp_span text, bool in_stacks)
{
	struct xp_perf_frame frame;

	for (struct xp_span line; xp_take_any_line(&text, &line);)
		if (in_stacks ? xp_span_starts_with(line, "\t") && xp_parse_perf_frame(line, &frame)
		              : xp_perf_from_address(line).size)
			return true;
	return false;
}

struct xp_perf_layout xp_find_perf_layout(struct xp_span text)
{
	struct xp_perf_layout layout = { .anchor = XP_PERF_BY_TIME, .has_task = true };
	size_t counts[XP_PERF_NO_HEADINGS];

	for (size_t anchor = 0; anchor < XP_COUNT(counts); anchor++)
		counts[anchor] = XP_MAX(count_headings(text, anchor, false),
		                        count_headings(text, anchor, true));
	// Much text would pass for samples that have neither a time nor a frame.
	if (!counts[XP_PERF_BY_TIME] && !has_frames(text, true) && !has_frames(text, false))
		return layout;
	if (counts[XP_PERF_BY_TIME])
		layout.anchor = XP_PERF_BY_TIME;
	else if (2 * counts[XP_PERF_BY_EVENT] > counts[XP_PERF_BY_ADDRESS])
		layout.anchor = XP_PERF_BY_EVENT;
	else if (counts[XP_PERF_BY_ADDRESS] || !has_frames(text, true))
		layout.anchor = XP_PERF_BY_ADDRESS;
	else
		return (struct xp_perf_layout){ .anchor = XP_PERF_NO_HEADINGS };
	layout.has_task = 2 * count_headings(text, layout.anchor, true) > counts[layout.anchor];
	return layout;
}

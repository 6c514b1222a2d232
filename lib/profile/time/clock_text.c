// SPDX-License-Identifier: GPL-3.0-or-later
// Times and durations as text.
#include "lib/profile/time/clock_text.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#define MAX_DURATION_NS 1e18
#define LONGEST_ZONE_CHANGE_S 7200

static const struct {
	const char *names[5]; // the first is the one that is shown
	uint64_t ns;
} units[] = {
	{ .names = { "d", "day", "days" }, .ns = 86400 * XP_NS_PER_S },
	{ .names = { "h", "hr", "hour", "hours" }, .ns = 3600 * XP_NS_PER_S },
	{ .names = { "min", "m", "mins", "minute", "minutes" }, .ns = 60 * XP_NS_PER_S },
	{ .names = { "s", "sec", "secs", "second", "seconds" }, .ns = XP_NS_PER_S },
	{ .names = { "ms" }, .ns = XP_NS_PER_MS },
};

static struct tm local_time(int64_t unix_s)
{
	struct tm parts = { 0 };

	localtime_r(&(time_t){ unix_s }, &parts);
	return parts;
}

long xp_zone_offset(int64_t unix_s)
{
	return local_time(unix_s).tm_gmtoff;
}

static char *format_time(const struct tm *parts, const char *before, uint64_t unix_ns, bool has_ms,
                         const char *after)
{
	char start[64] = "", end[64] = "", ms[8] = "";

	strftime(start, sizeof(start), before, parts);
	strftime(end, sizeof(end), after, parts);
	if (has_ms)
		snprintf(ms, sizeof(ms), ".%03u", (unsigned int)(unix_ns / XP_NS_PER_MS % 1000));
	return xp_format("%s%s%s", start, ms, end);
}

char *xp_local_time_text(uint64_t unix_ns, bool has_ms)
{
	const struct tm parts = local_time(unix_ns / XP_NS_PER_S);

	return format_time(&parts, "%F %T", unix_ns, has_ms, " %Z");
}

char *xp_utc_time_text(uint64_t unix_ns)
{
	struct tm parts = { 0 };

	gmtime_r(&(time_t){ unix_ns / XP_NS_PER_S }, &parts);
	return format_time(&parts, "%FT%T", unix_ns, true, "Z");
}

static char *option_text(uint64_t unix_ns, bool has_date, bool has_offset)
{
	const struct tm parts = local_time(unix_ns / XP_NS_PER_S);

	return format_time(&parts, has_date ? "%FT%T" : "%T", unix_ns,
	                   unix_ns / XP_NS_PER_MS % 1000, has_offset ? "%z" : "");
}

static bool is_near_zone_change(uint64_t unix_ns)
{
	const int64_t unix_s = unix_ns / XP_NS_PER_S;

	return xp_zone_offset(unix_s - LONGEST_ZONE_CHANGE_S) !=
	       xp_zone_offset(unix_s + LONGEST_ZONE_CHANGE_S);
}

char *xp_span_option_text(struct xp_span span)
{
	// There a local time may come twice.
	const bool has_offset =
		is_near_zone_change(span.from_ns) || is_near_zone_change(span.to_ns);
	XP_AUTO_FREE char *from = option_text(span.from_ns, true, has_offset);
	XP_AUTO_FREE char *to = option_text(
		span.to_ns, has_offset || xp_span_ns(span) > 3600 * XP_NS_PER_S, has_offset);

	return xp_format("%s..%s", from, to);
}

char *xp_duration_text(uint64_t ns)
{
	if (!ns || ns % (ns < XP_NS_PER_S ? XP_NS_PER_MS : XP_NS_PER_S))
		return xp_format("%.3f s", (double)ns / XP_NS_PER_S);
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < XP_COUNT(units); ns %= units[i++].ns)
		if (ns >= units[i].ns)
			g_string_append_printf(text, "%s%" PRIu64 " %s", text->len ? " " : "",
			                       ns / units[i].ns, units[i].names[0]);
	return xp_format("%s", text->str);
}

static uint64_t unit_named(const char *name, size_t length)
{
	for (size_t i = 0; i < XP_COUNT(units); i++)
		for (size_t j = 0; j < XP_COUNT(units[i].names) && units[i].names[j]; j++)
			if (strlen(units[i].names[j]) == length &&
			    !g_ascii_strncasecmp(units[i].names[j], name, length))
				return units[i].ns;
	return 0;
}

bool xp_parse_duration(const char *text, uint64_t *ns)
{
	const char *start = text += strspn(text, " ");
	double sum = 0;

	do {
		char *end;
		const double number = g_ascii_strtod(text, &end);
		const char *unit = end + strspn(end, " ");
		size_t length = 0;

		while (g_ascii_isalpha(unit[length]))
			length++;
		const bool is_bare = text == start && !*unit;
		const uint64_t unit_ns = is_bare ? XP_NS_PER_S : unit_named(unit, length);

		if (end == text || (!g_ascii_isdigit(*text) && *text != '.') || !unit_ns)
			return false;
		sum += number * unit_ns;
		text = unit + length + strspn(unit + length, " ");
	} while (*text);
	if (!(sum <= MAX_DURATION_NS))
		return false;
	*ns = llround(sum);
	return true;
}

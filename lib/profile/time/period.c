// SPDX-License-Identifier: GPL-3.0-or-later
// Parsing a range of time, and finding it among the times that were recorded.
#include "lib/profile/time/period.h"

#include <glib.h>

#include "lib/profile/time/clock_text.h"

#define HOUR_NS (3600 * XP_NS_PER_S)
// A longer range across midnight, with no dates, is more likely one that was typed backwards.
#define LONGEST_NIGHT_NS (20 * HOUR_NS)
// How far from what was recorded the one end of an open range may lie, if it is within on no day.
#define OPEN_END_NS (12 * HOUR_NS)
#define DAYS_TRIED 4
#define MAX_TEXT_BYTES 128

static bool parse_seconds(const char *from, const char *to, struct xp_period *out)
{
	out->kind = XP_PERIOD_SECONDS;
	out->span = (struct xp_span){ .to_ns = UINT64_MAX };
	return (!*from || xp_parse_duration(from, &out->span.from_ns)) &&
	       (!*to || xp_parse_duration(to, &out->span.to_ns)) && xp_span_ns(out->span);
}

static bool has_zone(const struct xp_moment *moment)
{
	return moment->has_offset || *moment->zone;
}

static bool parse_moments(const char *from, const char *to, bool is_delimited,
                          struct xp_period *out)
{
	out->kind = XP_PERIOD_TYPED;
	if (!xp_moment_parse(from, is_delimited, &out->from) ||
	    !xp_moment_parse(to, is_delimited, &out->to))
		return false;
	const struct xp_moment *zoned = has_zone(&out->from) ? &out->from : &out->to;
	struct xp_moment *other = zoned == &out->from ? &out->to : &out->from;

	if (!has_zone(other)) {
		other->has_offset = zoned->has_offset;
		other->offset_s = zoned->offset_s;
		memcpy(other->zone, zoned->zone, sizeof(other->zone));
	}
	return xp_moment_is_set(&out->from) || xp_moment_is_set(&out->to);
}

static bool parse_length(const char *from, const char *length, struct xp_period *out)
{
	if (!*from || !xp_parse_duration(length, &out->length_ns) || !out->length_ns)
		return false;
	if (parse_seconds(from, "", out)) {
		out->span.to_ns = out->span.from_ns + out->length_ns;
		return true;
	}
	// With no unit, it could be a zone.
	return g_ascii_isalpha(length[strlen(length) - 1]) && parse_moments(from, "", true, out);
}

/** A lone date is that day, and a lone time that minute or second. */
static bool parse_lone(const char *text, struct xp_period *out)
{
	if (!parse_moments(text, "", false, out))
		return false;
	if (out->from.has_time)
		out->length_ns = out->from.precision_ns;
	else
		out->to = out->from;
	return true;
}

static bool parse_range(const char *text, struct xp_period *out)
{
	static const char *const separators[] = { "..", " to ", "/", ",", "-", "\u2013", "+" };

	for (size_t i = 0; i < XP_COUNT(separators); i++)
		for (const char *at = text; (at = strstr(at, separators[i])); at++) {
			g_autofree char *from = g_strstrip(g_strndup(text, at - text));
			g_autofree char *to = g_strstrip(g_strdup(at + strlen(separators[i])));

			*out = (struct xp_period){ .text = text };
			if (*at == '+' ? parse_length(from, to, out)
			               : parse_seconds(from, to, out) ||
			                         parse_moments(from, to, *at != '-', out))
				return true;
		}
	return false;
}

struct xp_error *xp_period_parse(const char *text, struct xp_period *out)
{
	*out = (struct xp_period){ .text = text };
	if (strlen(text) <= MAX_TEXT_BYTES && (parse_lone(text, out) || parse_range(text, out)))
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_USAGE, "'%s' is not a range of time", text),
		"give clock times, such as 02:10-02:15, 14:30+5m or "
		"2027-01-03T23:50..00:10, or seconds since the start, such as 1.5-3");
}

static struct xp_error *no_such_time(const struct xp_period *period, const struct xp_moment *moment)
{
	if (*moment->zone)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE,
		                                    "%s is not the local time zone at '%s'",
		                                    moment->zone, period->text),
		                       "give UTC or an offset such as +0100, or set TZ");
	return xp_error_remedy(
		xp_error_new(XP_ERR_USAGE,
	                     "the clocks went forward past a time in '%s' on that day",
	                     period->text),
		"give a time before or after the change, or one in UTC");
}

static struct xp_error *repeated_time(const struct xp_period *period, struct xp_instants instants)
{
	XP_AUTO_FREE char *first = xp_local_time_text(instants.ns[0], false);
	XP_AUTO_FREE char *second = xp_local_time_text(instants.ns[1], false);

	return xp_error_remedy(xp_error_new(XP_ERR_USAGE,
	                                    "a time in '%s' came twice, as the clocks went back",
	                                    period->text),
	                       "add its zone, as in '%s' or '%s'", first, second);
}

/** When a range that began at @from_ns on @day ends. A date alone includes that day. */
static struct xp_instants end_after(const struct xp_period *period, int64_t day, uint64_t from_ns)
{
	const struct xp_moment *to = &period->to;

	if (!xp_moment_is_set(to))
		return (struct xp_instants){
			{ period->length_ns ? from_ns + period->length_ns : UINT64_MAX }, 1
		};
	struct xp_instants end = xp_moment_on(to, to->has_date ? to->day + !to->has_time : day);

	if (end.count == 2 && end.ns[0] <= from_ns)
		end = (struct xp_instants){ { end.ns[1] }, 1 };
	return end.ns[0] > from_ns || to->has_date ? end : xp_moment_on(to, day + 1);
}

static bool is_recorded(const struct xp_period *period, struct xp_span span,
                        struct xp_span recorded, uint64_t reach_ns)
{
	const bool is_dated = period->from.has_date || period->to.has_date;

	if (!is_dated && !xp_moment_is_set(&period->from))
		span.from_ns = span.to_ns - XP_MIN(span.to_ns, reach_ns);
	if (!is_dated && span.to_ns == UINT64_MAX)
		span.to_ns = span.from_ns + reach_ns;
	return xp_span_ns(xp_span_overlap(span, recorded));
}

static struct xp_error *check_order(const struct xp_period *period, struct xp_span span)
{
	const bool may_wrap = period->from.has_time && period->to.has_time &&
	                      !period->to.has_date &&
	                      period->to.ns_of_day <= period->from.ns_of_day;

	if (xp_span_ns(span) && !(may_wrap && xp_span_ns(span) > LONGEST_NIGHT_NS))
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_USAGE, "'%s' does not end after it begins", period->text),
		"give the earlier time first, or give both dates");
}

/** Sets *@out only if the range, begun on @day, holds something that was recorded. */
static struct xp_error *try_day(const struct xp_period *period, int64_t day,
                                struct xp_span recorded, uint64_t reach_ns, struct xp_span *out)
{
	const struct xp_instants starts = xp_moment_is_set(&period->from)
	                                          ? xp_moment_on(&period->from, day)
	                                          : (struct xp_instants){ .count = 1 };

	if (!starts.count && *period->from.zone && period->from.has_date)
		return no_such_time(period, &period->from);
	for (size_t i = 0; i < XP_MAX(starts.count, 1); i++) {
		const struct xp_instants ends = end_after(period, day, starts.ns[i]);
		const struct xp_span span = { starts.ns[i], ends.ns[0] };
		const struct xp_span longest = { starts.ns[i], ends.ns[ends.count == 2] };

		// A later start that is past the end is not the one that was meant.
		if (i && period->to.has_time && !period->to.has_date &&
		    xp_span_ns(span) > LONGEST_NIGHT_NS)
			continue;
		if (period->from.has_date && !i)
			XP_TRY(check_order(period, span));
		if (!is_recorded(period, starts.count == 2 ? span : longest, recorded, reach_ns))
			continue;
		if (!starts.count || !ends.count)
			return no_such_time(period, starts.count ? &period->to : &period->from);
		XP_TRY(check_order(period, span));
		if (xp_span_ns(*out))
			return repeated_time(period, starts);
		if (ends.count == 2 && starts.count == 1 && ends.ns[0] < recorded.to_ns)
			return repeated_time(period, ends);
		*out = span;
	}
	return NULL;
}

static struct xp_error *resolve_typed(const struct xp_period *period, struct xp_span recorded,
                                      struct xp_span *out)
{
	const struct xp_moment *from = &period->from, *to = &period->to;

	if (from->has_date)
		return try_day(period, from->day, recorded, 0, out);
	if (to->has_date)
		return try_day(period, to->day - (to->has_time && from->ns_of_day >= to->ns_of_day),
		               recorded, 0, out);
	const int64_t last_day = xp_moment_day_of(from, recorded.to_ns) + 1;

	for (int64_t day = last_day; !xp_span_ns(*out) && day > last_day - DAYS_TRIED; day--)
		XP_TRY(try_day(period, day, recorded, 1, out));
	for (int64_t day = last_day; !xp_span_ns(*out) && day > last_day - DAYS_TRIED; day--)
		XP_TRY(try_day(period, day, recorded, OPEN_END_NS, out));
	if (!xp_span_ns(*out) && *from->zone && !xp_moment_on(from, last_day - 1).count)
		return no_such_time(period, from);
	return NULL;
}

struct xp_error *xp_period_resolve(const struct xp_period *period, const char *name,
                                   struct xp_span recorded, struct xp_span *out)
{
	struct xp_span span = period->kind == XP_PERIOD_UNIX ? period->span : recorded;

	if (period->kind == XP_PERIOD_TYPED) {
		span = (struct xp_span){ 0 };
		XP_TRY(resolve_typed(period, recorded, &span));
	} else if (period->kind == XP_PERIOD_LAST) {
		span.from_ns = span.to_ns - XP_MIN(period->length_ns, span.to_ns);
	} else if (period->kind == XP_PERIOD_SECONDS) {
		span.from_ns += period->span.from_ns;
		span.to_ns = recorded.from_ns + XP_MIN(period->span.to_ns, xp_span_ns(recorded));
	}
	*out = xp_span_overlap(span, recorded);
	if (xp_span_ns(*out) || period->kind == XP_PERIOD_ALL)
		return NULL;
	XP_AUTO_FREE char *first = xp_local_time_text(recorded.from_ns, false);
	XP_AUTO_FREE char *last = xp_local_time_text(recorded.to_ns, false);

	return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND, "%s has nothing %s%s", name,
	                                    period->text ? "in " : "of that time",
	                                    period->text ?: ""),
	                       "give a time between %s and %s", first, last);
}

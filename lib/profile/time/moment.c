// SPDX-License-Identifier: GPL-3.0-or-later
// A date or a time of day as it was typed, and the instants that it may mean.
#include "lib/profile/time/moment.h"

#include <glib.h>
#include <time.h>

#include "lib/profile/time/clock_text.h"

#define FIRST_YEAR 1970
#define LAST_YEAR 2500
#define MAX_OFFSET_HOURS 14

// Each take_ function moves *@text past what it takes, and only if it succeeds.

static bool take_word(const char **text, const char *word)
{
	if (g_ascii_strncasecmp(*text, word, strlen(word)))
		return false;
	*text += strlen(word);
	return true;
}

static bool take_number(const char **text, size_t fewest, size_t most, int *out)
{
	const size_t count = XP_MIN(strspn(*text, "0123456789"), most);

	if (count < fewest)
		return false;
	*out = 0;
	for (size_t i = 0; i < count; i++)
		*out = *out * 10 + (*(*text)++ - '0');
	return true;
}

static bool take_date(const char **text, struct xp_moment *out)
{
	const bool is_today = take_word(text, "today");
	const char *next = *text;
	int year, month, day;

	if (is_today || take_word(text, "yesterday")) {
		out->day = xp_moment_day_of(out, g_get_real_time() * 1000) - !is_today;
		return true;
	}
	if (!take_number(&next, 4, 4, &year) || !take_word(&next, "-") ||
	    !take_number(&next, 1, 2, &month) || !take_word(&next, "-") ||
	    !take_number(&next, 1, 2, &day) || year < FIRST_YEAR || year > LAST_YEAR ||
	    !g_date_valid_dmy(day, month, year))
		return false;
	out->day = timegm(&(struct tm){
			   .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day }) /
	           XP_DAY_S;
	*text = next;
	return true;
}

static bool take_time(const char **text, struct xp_moment *out)
{
	const char *next = *text;
	int hour, minute, second = 0, digit;
	uint64_t fraction_ns = 0;

	if (!take_number(&next, 1, 2, &hour) || !take_word(&next, ":") ||
	    !take_number(&next, 2, 2, &minute))
		return false;
	const bool has_seconds = take_word(&next, ":");

	if (has_seconds && !take_number(&next, 2, 2, &second))
		return false;
	if (has_seconds && next[0] == '.' && g_ascii_isdigit(next[1])) {
		next++;
		for (uint64_t unit = XP_NS_PER_S / 10; take_number(&next, 1, 1, &digit); unit /= 10)
			fraction_ns += digit * unit;
	}
	out->ns_of_day = (hour * 3600 + minute * 60 + second) * XP_NS_PER_S + fraction_ns;
	out->precision_ns = (has_seconds ? 1 : 60) * XP_NS_PER_S;
	if (minute > 59 || second > 59 || out->ns_of_day > XP_DAY_S * XP_NS_PER_S)
		return false;
	*text = next;
	return true;
}

/** The rest of the text, as +HHMM, +HH:MM, or after a space +HH. */
static bool parse_offset(const char *text, bool is_after_space, bool may_be_west,
                         struct xp_moment *out)
{
	const bool is_west = take_word(&text, "-");
	int hours, minutes = 0;

	if ((!is_west && !take_word(&text, "+")) || !take_number(&text, 2, 2, &hours))
		return false;
	const bool has_colon = take_word(&text, ":");

	if (!take_number(&text, 2, 2, &minutes) && (has_colon || !is_after_space))
		return false;
	out->has_offset = true;
	out->offset_s = (is_west ? -60L : 60L) * (hours * 60 + minutes);
	return !*text && hours <= MAX_OFFSET_HOURS && minutes < 60 &&
	       (may_be_west || !is_west || !has_colon);
}

static bool parse_zone(const char *text, bool may_be_west, struct xp_moment *out)
{
	const size_t spaces = strspn(text, " ");
	const char *zone = text + spaces;
	size_t letters = 0;

	while (g_ascii_isalpha(zone[letters]))
		letters++;
	out->has_offset = !g_ascii_strcasecmp(zone, "Z") || !g_ascii_strcasecmp(zone, "UTC") ||
	                  !g_ascii_strcasecmp(zone, "GMT");
	if (!*zone || out->has_offset)
		return true;
	if (!letters)
		return parse_offset(zone, spaces, may_be_west, out);
	return letters >= 3 && !zone[letters] &&
	       g_strlcpy(out->zone, zone, sizeof(out->zone)) < sizeof(out->zone);
}

bool xp_moment_parse(const char *given, bool is_delimited, struct xp_moment *out)
{
	g_autofree char *stripped = g_strstrip(g_strdup(given));
	const char *text = stripped;

	*out = (struct xp_moment){ .precision_ns = XP_DAY_S * XP_NS_PER_S };
	if (!*text)
		return true;
	out->has_date = take_date(&text, out);
	const bool has_t = out->has_date && take_word(&text, "T");
	const size_t spaces = strspn(text, " ");

	text += spaces;
	out->has_time = (!out->has_date || has_t || spaces) && take_time(&text, out);
	if (!out->has_time && (!out->has_date || has_t || *text == '-'))
		return false;
	return parse_zone(text, is_delimited || (has_t && out->precision_ns == XP_NS_PER_S), out);
}

int64_t xp_moment_day_of(const struct xp_moment *moment, uint64_t unix_ns)
{
	const int64_t unix_s = unix_ns / XP_NS_PER_S;

	return (unix_s + (moment->has_offset ? moment->offset_s : xp_zone_offset(unix_s))) /
	       XP_DAY_S;
}

static bool is_local_time(const struct xp_moment *moment, int64_t unix_s, long offset_s)
{
	struct tm parts;

	return localtime_r(&(time_t){ unix_s }, &parts) && parts.tm_gmtoff == offset_s &&
	       (!*moment->zone || !g_ascii_strcasecmp(moment->zone, parts.tm_zone));
}

static uint64_t instant(const struct xp_moment *moment, int64_t unix_s)
{
	return unix_s < 0 ? 0 : unix_s * XP_NS_PER_S + moment->ns_of_day % XP_NS_PER_S;
}

struct xp_instants xp_moment_on(const struct xp_moment *moment, int64_t day)
{
	const int64_t shown_s = day * XP_DAY_S + (int64_t)(moment->ns_of_day / XP_NS_PER_S);

	if (moment->has_offset)
		return (struct xp_instants){ { instant(moment, shown_s - moment->offset_s) }, 1 };
	const long offsets[] = { xp_zone_offset(shown_s - XP_DAY_S),
		                 xp_zone_offset(shown_s + XP_DAY_S) };
	struct xp_instants found = { .ns = { instant(moment, shown_s - offsets[0]) } };

	for (size_t i = 0; i < (offsets[0] == offsets[1] ? 1 : 2); i++)
		if (is_local_time(moment, shown_s - offsets[i], offsets[i]))
			found.ns[found.count++] = instant(moment, shown_s - offsets[i]);
	// A day has one start, even where its midnight is skipped or repeated.
	if (!moment->has_time && !*moment->zone)
		found.count = 1;
	return found;
}

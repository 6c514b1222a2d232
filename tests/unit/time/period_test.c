// SPDX-License-Identifier: GPL-3.0-or-later
// What --time means, across zones, midnight and changes of the clocks.
#include "lib/profile/time/period.h"

#include <time.h>

#include "lib/profile/time/clock_text.h"
#include "tests/unit/support/recordings.h"

#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define NEW_YORK "EST5EDT,M3.2.0,M11.1.0"
#define WINTER "2027-01-02T12:00:00Z", "2027-01-03T06:00:00Z"
#define SPRING "2027-03-27T12:00:00Z", "2027-03-28T06:00:00Z"
#define AUTUMN "2027-10-30T12:00:00Z", "2027-10-31T06:00:00Z"

static void set_zone(const char *zone)
{
	setenv("TZ", zone, true);
	tzset();
}

static uint64_t utc(const char *text)
{
	struct tm parts = { 0 };

	assert_non_null(strptime(text, "%FT%TZ", &parts));
	return timegm(&parts) * XP_NS_PER_S;
}

/** "DAYTHH:MM:SS DAYTHH:MM:SS" in UTC, or the error's message. */
static char *meaning_of(const char *text, struct xp_span recorded)
{
	struct xp_period period;
	struct xp_span span;
	XP_AUTO(xp_error) error = xp_period_parse(text, &period);

	error = error ?: xp_period_resolve(&period, "it", recorded, &span);
	if (error) {
		assert_non_null(error->remedy);
		return xp_format("%s", error->message);
	}
	XP_AUTO_FREE char *from = xp_utc_time_text(span.from_ns);
	XP_AUTO_FREE char *to = xp_utc_time_text(span.to_ns);

	return xp_format("%.11s %.11s", from + strlen("2027-01-"), to + strlen("2027-01-"));
}

static void each_range_has_its_meaning(void **state)
{
	static const struct {
		const char *zone, *first, *last, *text, *meaning;
	} cases[] = {
		{ "UTC", WINTER, "02:10-02:15", "03T02:10:00 03T02:15:00" },
		{ "UTC", WINTER, " 2:10:05 - 2:10:10 ", "03T02:10:05 03T02:10:10" },
		{ "UTC", WINTER, "14:00..14:30", "02T14:00:00 02T14:30:00" },
		{ "UTC", WINTER, "23:50-00:10", "02T23:50:00 03T00:10:00" },
		{ "UTC", WINTER, "23:00-24:00", "02T23:00:00 03T00:00:00" },
		{ "UTC", WINTER, "02:13", "03T02:13:00 03T02:14:00" },
		{ "UTC", WINTER, "02:13:07", "03T02:13:07 03T02:13:08" },
		{ "UTC", WINTER, "02:13+1h30m", "03T02:13:00 03T03:43:00" },
		{ "UTC", WINTER, "05:00-", "03T05:00:00 03T06:00:00" },
		{ "UTC", WINTER, "-13:00", "02T12:00:00 02T13:00:00" },
		{ "UTC", WINTER, "-07:00", "02T12:00:00 03T06:00:00" },
		{ "UTC", WINTER, "-2027-01-02T13:00", "02T12:00:00 02T13:00:00" },
		{ "UTC", WINTER, "2027-01-02", "02T12:00:00 03T00:00:00" },
		{ "UTC", WINTER, "2027-01-01-2027-01-02", "02T12:00:00 03T00:00:00" },
		{ "UTC", WINTER, "2027-01-02 23:50-00:10", "02T23:50:00 03T00:10:00" },
		{ "UTC", WINTER, "2027-01-03T02:00-03:00", "03T02:00:00 03T03:00:00" },
		{ "UTC", WINTER, "23:50 to 2027-01-03 00:10", "02T23:50:00 03T00:10:00" },
		{ "UTC", WINTER, "2027-01-02t21:10:00-05:00", "03T02:10:00 03T02:10:01" },
		{ "UTC", WINTER, "2027-01-03T07:40:00+05:30/07:45", "03T02:10:00 03T02:15:00" },
		{ "UTC", WINTER, "21:10-05:00..21:15", "03T02:10:00 03T02:15:00" },
		{ "UTC", WINTER, "60-120", "02T12:01:00 02T12:02:00" },
		{ BERLIN, WINTER, "02:10-02:15", "03T01:10:00 03T01:15:00" },
		{ BERLIN, WINTER, "02:10-02:15 utc", "03T02:10:00 03T02:15:00" },
		{ BERLIN, WINTER, "2027-01-03 02:10:00 CET+5s", "03T01:10:00 03T01:10:05" },
		{ BERLIN, WINTER, "2027-01-03", "02T23:00:00 03T06:00:00" },
		{ NEW_YORK, WINTER, "21:10-21:15", "03T02:10:00 03T02:15:00" },
		{ BERLIN, SPRING, "01:30-03:30", "28T00:30:00 28T01:30:00" },
		{ BERLIN, SPRING, "02:30-03:30", "the clocks went forward" },
		{ BERLIN, SPRING, "01:30-02:30", "the clocks went forward" },
		{ BERLIN, AUTUMN, "01:30-03:30", "30T23:30:00 31T02:30:00" },
		{ BERLIN, AUTUMN, "02:10-02:15", "came twice" },
		{ BERLIN, AUTUMN, "01:10-02:15", "came twice" },
		{ BERLIN, AUTUMN, "02:10-02:15 CEST", "31T00:10:00 31T00:15:00" },
		{ BERLIN, AUTUMN, "02:10-02:15 CET", "31T01:10:00 31T01:15:00" },
		{ BERLIN, AUTUMN, "02:50 CEST..02:10 CET", "31T00:50:00 31T01:10:00" },
		{ BERLIN, "2027-10-31T01:00:00Z", "2027-10-31T02:00:00Z", "02:10-02:15",
		  "31T01:10:00 31T01:15:00" },
		{ "UTC", "2027-01-01T00:00:00Z", "2027-01-05T01:00:00Z", "02:10-02:15",
		  "04T02:10:00 04T02:15:00" },
		{ BERLIN, WINTER, "02:10-02:15 PST", "not the local time zone" },
		{ "UTC", WINTER, "08:00-09:00", "has nothing in 08:00-09:00" },
		{ "UTC", WINTER, "02:15-02:10", "does not end after it begins" },
		{ "UTC", WINTER, "2027-01-03..2027-01-01", "does not end after it begins" },
		{ "UTC", WINTER, "2027-02-30", "not a range" },
		{ "UTC", WINTER, "25:00-26:00", "not a range" },
		{ "UTC", WINTER, "02:10+10", "not a range" },
		{ "UTC", WINTER, "5", "not a range" },
		{ "UTC", WINTER, "", "not a range" },
	};
	size_t nr_wrong = 0;

	(void)state;
	for (size_t i = 0; i < XP_COUNT(cases); i++) {
		set_zone(cases[i].zone);
		XP_AUTO_FREE char *meaning = meaning_of(
			cases[i].text, (struct xp_span){ utc(cases[i].first), utc(cases[i].last) });

		if (strstr(meaning, cases[i].meaning))
			continue;
		print_error("'%s' in %s: %s, and not %s\n", cases[i].text, cases[i].zone, meaning,
		            cases[i].meaning);
		nr_wrong++;
	}
	assert_int_equal(nr_wrong, 0);
}

static void a_suggested_range_means_what_it_was_made_from(void **state)
{
	static const char *const zones[] = { "UTC", BERLIN, NEW_YORK, "<+0545>-5:45" };
	static const char *const days[] = { "2027-03-13T12:00:00Z", "2027-03-27T12:00:00Z",
		                            "2027-10-30T12:00:00Z", "2027-11-06T12:00:00Z" };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	(void)state;
	for (int i = 0; i < 4000; i++) {
		const uint64_t day_ns = utc(days[i / 4 % 4]);
		const uint64_t unit_ns = i / 16 % 2 ? XP_NS_PER_S : 250 * XP_NS_PER_MS;
		struct xp_span span = {
			day_ns + g_rand_int_range(random, 0, XP_DAY_S) * XP_NS_PER_S, 0
		};
		struct xp_period period;
		struct xp_span found;

		span.to_ns = span.from_ns + g_rand_int_range(random, 1, 20000) * unit_ns;
		set_zone(zones[i % 4]);
		XP_AUTO_FREE char *text = xp_span_option_text(span);

		if (xp_period_parse(text, &period) ||
		    xp_period_resolve(&period, "it", (struct xp_span){ 0, UINT64_MAX / 2 },
		                      &found) ||
		    memcmp(&found, &span, sizeof(span)))
			fail_msg("%s in %s", text, zones[i % 4]);
	}
}

static void lengths_take_units(void **state)
{
	static const char *const bad[] = { "", "m", "-5m", "5x", "5m3", "nan", "1e30", "5 5" };
	uint64_t ns;

	(void)state;
	assert_true(xp_parse_duration("1h 30 Min", &ns) && ns == 5400 * XP_NS_PER_S);
	assert_true(xp_parse_duration("1.5", &ns) && ns == 1500 * XP_NS_PER_MS);
	assert_true(xp_parse_duration("250ms", &ns) && ns == 250 * XP_NS_PER_MS);
	for (size_t i = 0; i < XP_COUNT(bad); i++)
		assert_false(xp_parse_duration(bad[i], &ns));
}

static void a_late_reading_of_the_clock_is_no_step(void **state)
{
	struct xp_clock_tracker tracker = { 0 };
	static const struct {
		uint64_t read_s, believed_s;
	} offsets[] = { { 50, 50 }, { 53, 50 }, { 50, 50 }, { 61, 50 }, { 60, 60 }, { 40, 40 } };

	(void)state;
	for (size_t i = 0; i < XP_COUNT(offsets); i++) {
		xp_clock_track(&tracker, i * XP_NS_PER_S, (i + offsets[i].read_s) * XP_NS_PER_S);
		assert_int_equal(tracker.offset_ns, offsets[i].believed_s * XP_NS_PER_S);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_range_has_its_meaning),
		cmocka_unit_test(a_suggested_range_means_what_it_was_made_from),
		cmocka_unit_test(lengths_take_units),
		cmocka_unit_test(a_late_reading_of_the_clock_is_no_step),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

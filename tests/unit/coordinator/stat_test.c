// SPDX-License-Identifier: GPL-3.0-or-later
// What `xenprof stat` counts with the counters that are free, and what it prints.
#include <json-c/json.h>

#include "coordinator/stat/print.h"
#include "tests/unit/support/images.h"

#define KHZ 1000000 // so a tick is a nanosecond
#define ALL_COUNTERS 0xf

static struct xenprof_info amd(uint64_t free_counters)
{
	return (struct xenprof_info){
		.cpu_khz = KHZ, .pmu = { .signature = 0x100f00, .free_counters = free_counters }
	};
}

static void add_guest(struct xp_stat_interval *interval, uint16_t domid, const char *name,
                      const char *type)
{
	struct xp_stat_domain *domain = xp_stat_domain_of(&interval->counts, domid);

	free(domain->name);
	domain->name = xp_format("%s", name);
	domain->type = type;
}

#define ROW(domain, kind, number, detail, how_many, ms)                                            \
	{                                                                                          \
		.domid = (domain), .cause = { kind, number, detail }, .count = (how_many),         \
		.ticks = (uint64_t)(ms)*KHZ                                                        \
	}

static struct xp_stat_interval two_guests(uint64_t free_counters, uint64_t misses)
{
	struct xp_stat_interval interval = { .info = amd(free_counters), .to_ns = XP_NS_PER_S };
	const struct xenprof_stat_row rows[] = {
		ROW(1, XENPROF_STAT_RUNNING, 0, 0, 0, 800),
		ROW(1, XENPROF_STAT_COUNTER, 0, 0, 4000, 800),
		ROW(1, XENPROF_STAT_COUNTER, 1, 0, 2000, 800),
		ROW(1, XENPROF_STAT_COUNTER, 2, 0, 3 * misses, 800),
		ROW(1, XENPROF_CAUSE_HYPERCALL, 32, 4, 7, 5),
		ROW(1, XENPROF_CAUSE_HYPERCALL, 13, XENPROF_UNKNOWN, 1, 9),
		ROW(1, XENPROF_CAUSE_MULTICALL, 32, 4, 2, 8),
		ROW(2, XENPROF_STAT_RUNNING, 0, 0, 0, 100),
		ROW(2, XENPROF_STAT_COUNTER, 2, 0, misses, 50),
		ROW(2, XENPROF_CAUSE_HYPERCALL, 29, 500, 1, 1),
		ROW(2, XENPROF_CAUSE_HYPERCALL, 29, 501, 2, 1),
		ROW(2, XENPROF_CAUSE_SVM_EXIT, 0x72, XENPROF_UNKNOWN, 5, 3),
	};

	xp_test_succeeds(xp_stat_plan_events(NULL, &interval.info, &interval.events));
	add_guest(&interval, 1, "=web,\"1\"", "pv");
	add_guest(&interval, 2, "total", "hvm");
	xp_stat_counts_update(&interval.counts, rows, XP_COUNT(rows));
	return interval;
}

/** This releases @interval. */
static char *printed(struct xp_stat_interval interval, struct xp_stat_view view)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	xp_stat_print(&interval, &view, out);
	fclose(out);
	xp_stat_counts_free(&interval.counts);
	free(interval.events.reason);
	return text;
}

/** @expected is pairs of a JSON pointer and its value, and ends in NULL. */
static void assert_json(struct xp_stat_interval interval, const char *const *expected)
{
	XP_AUTO_FREE char *text =
		printed(interval, (struct xp_stat_view){ .format = XP_TABLE_JSON });
	struct json_object *all = json_tokener_parse(text), *value;

	assert_string_equal(strchr(text, '\n'), "\n");
	for (; *expected; expected += 2) {
		assert_int_equal(json_pointer_get(all, expected[0], &value), 0);
		assert_string_equal(json_object_get_string(value) ?: "null", expected[1]);
	}
	json_object_put(all);
}

#define ASSERT_JSON(interval, ...) assert_json(interval, (const char *const[]){ __VA_ARGS__, NULL })

static void totals_and_ratios_follow_from_the_rows(void **state)
{
	(void)state;
	ASSERT_JSON(two_guests(ALL_COUNTERS, 100), "/domains/0/domain", "=web,\"1\"",
	            "/domains/0/hypercalls", "8", "/domains/0/hypercall_ms", "14.000",
	            "/domains/0/events_sent", "9", "/domains/0/ipc", "0.50", "/domains/0/mpki",
	            "150.00", "/domains/0/miss_percent", "75.0000", "/domains/1/domain", "total#2",
	            "/domains/1/exits", "5", "/rows/3/name", "cpuid", "/rows/4/name", "sched_op",
	            "/rows/4/count", "3");
}

static void what_was_not_counted_is_unknown(void **state)
{
	struct xp_stat_interval under_fred = two_guests(ALL_COUNTERS, 100);

	(void)state;
	ASSERT_JSON(two_guests(ALL_COUNTERS, 0), "/domains/0/cache_misses", "null",
	            "/domains/0/mpki", "null", "/unknown/0",
	            "cache-misses: this CPU's counter for it has not moved", "/domains/1/cycles",
	            "null", "/domains/1/counted_percent", "0.0000");
	ASSERT_JSON(two_guests(0xc, 0), "/domains/0/ipc", "0.50", "/unknown/0",
	            "cache-misses: too few of the CPU's counters are free");
	under_fred.unseen = XENPROF_STAT_UNSEEN_PV_HYPERCALLS;
	ASSERT_JSON(under_fred, "/domains/0/hypercalls", "null", "/domains/0/events_sent", "null",
	            "/domains/1/hypercalls", "3");
}

static void csv_has_one_heading_and_no_formula(void **state)
{
	struct xp_stat_interval later = two_guests(ALL_COUNTERS, 1);
	char id[] = "1", *words[] = { id, NULL };

	(void)state;
	later.from_ns = 1;
	XP_AUTO_FREE char *text = printed(later, (struct xp_stat_view){ .format = XP_TABLE_CSV,
	                                                                .domains = words,
	                                                                .has_intervals = true,
	                                                                .by_name = true,
	                                                                .top = 1 });

	assert_string_equal(text,
	                    "1.000,\"'=web,\"\"1\"\"\",1,hypercall,1,9.000,9000.00,,multicall\n");
}

static void assert_refused(const char *list, uint64_t free_counters, const char *cause)
{
	const struct xenprof_info info = amd(free_counters);
	struct xp_stat_events events = { 0 };
	XP_AUTO(xp_error)
	error = xp_stat_plan_events((const char *[]){ list, NULL }, &info, &events);

	assert_non_null(error);
	assert_non_null(strstr(error->message, cause));
	assert_non_null(error->remedy);
}

static void events_leave_a_session_its_counter_or_are_refused(void **state)
{
	const struct xenprof_info info = amd(ALL_COUNTERS);
	struct xp_stat_events events = { 0 };

	(void)state;
	xp_test_succeeds(xp_stat_plan_events(NULL, &info, &events));
	assert_int_equal(events.nr_counted, 3);
	for (uint32_t i = 0; i < events.count; i++)
		assert_int_not_equal(events.items[i].counter.counter, 0);
	assert_refused("cycles,branches", 0x8, "leave no counter");
	assert_refused("cycles:u", ALL_COUNTERS, "by layer");
	assert_refused("cycles, cpu-cycles", ALL_COUNTERS, "twice");
	assert_refused("r1,r2,r3,r4,r5", ALL_COUNTERS, "5 events");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(totals_and_ratios_follow_from_the_rows),
		cmocka_unit_test(what_was_not_counted_is_unknown),
		cmocka_unit_test(csv_has_one_heading_and_no_formula),
		cmocka_unit_test(events_leave_a_session_its_counter_or_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

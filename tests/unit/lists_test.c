// SPDX-License-Identifier: GPL-3.0-or-later
// What users type to choose domains and events.
#include "coordinator/events.h"
#include "coordinator/lists.h"
#include "tests/unit/support/images.h"

#define LIST(...) ((const char *[]){ __VA_ARGS__, NULL })

static struct xp_lists *lists;
static const char *image;

static struct xp_error *parse(struct xp_options options)
{
	static const struct xp_running_domain running[] = { { 0, "Domain-0" },
		                                            { 3, "web" },
		                                            { 7, "db" } };

	xp_lists_drop(&lists);
	return xp_lists_parse(&options, running, XP_COUNT(running), &lists);
}

static void with_no_list_every_guest_is_passive(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .images = LIST("db=/a=b") }));
	assert_int_equal(xp_lists_mode(lists, 0, "Domain-0", &image), XP_DOMAIN_ACTIVE);
	assert_int_equal(xp_lists_mode(lists, 9, "new", &image), XP_DOMAIN_PASSIVE);
	assert_null(image);
	assert_int_equal(xp_lists_mode(lists, 7, "db", &image), XP_DOMAIN_PASSIVE);
	assert_string_equal(image, "/a=b");
}

static void a_domain_listed_by_id_keeps_its_place_after_a_reboot(void **state)
{
	(void)state;
	xp_test_succeeds(parse((struct xp_options){ .active = LIST("3") }));
	assert_int_equal(xp_lists_mode(lists, 8, "web", &image), XP_DOMAIN_ACTIVE);
	assert_int_equal(xp_lists_mode(lists, 3, "other", &image), XP_DOMAIN_UNLISTED);
}

static void images_match_by_position(void **state)
{
	(void)state;
	xp_test_succeeds(parse(
		(struct xp_options){ .passive = LIST("db, 3"), .images = LIST("/x/v=1", "b") }));
	xp_lists_mode(lists, 7, "db", &image);
	assert_string_equal(image, "/x/v=1");
	xp_lists_mode(lists, 3, "web", &image);
	assert_string_equal(image, "b");
}

static void mistakes_are_named(void **state)
{
	(void)state;
	xp_test_fails(parse((struct xp_options){ .active = LIST("wbe") }), XP_ERR_NOT_FOUND,
	              "web, db");
	xp_test_fails(parse((struct xp_options){ .active = LIST("web"), .passive = LIST("3") }),
	              XP_ERR_USAGE, "both");
	xp_test_fails(parse((struct xp_options){ .passive = LIST("web,db"), .images = LIST("a") }),
	              XP_ERR_USAGE, "by position");
	xp_test_fails(parse((struct xp_options){ .images = LIST("web=a,3=b") }), XP_ERR_USAGE,
	              "two images");
	xp_test_fails(parse((struct xp_options){ .passive = LIST("0") }), XP_ERR_USAGE, "dom0");
}

static void events_go_by_any_of_their_names(void **state)
{
	const struct xenprof_info intel = { .cpu_khz = 2000000, .flags = XENPROF_INFO_INTEL };
	struct xp_event_choice event;

	(void)state;
	xp_test_succeeds(xp_event_parse("cycles", 1000, &intel, &event));
	assert_int_equal(event.counter.config, 0x3003c);
	assert_int_equal(event.counter.period, 2000000);
	assert_int_equal(event.period_ns, 1000000);
	xp_test_succeeds(xp_event_parse("cpu_clk_unhalted:100000", 1000, &intel, &event));
	assert_int_equal(event.period_ns, 50000);
	xp_test_succeeds(xp_event_parse("LLC_MISSES", 1000, &intel, &event));
	assert_int_equal(event.counter.config, 0x3412e);
	assert_int_equal(event.counter.max_rate, 1000);
	assert_int_equal(event.period_ns, 0);
	xp_test_succeeds(xp_event_parse("r5301c2", 1000, &intel, &event));
	assert_int_equal(event.counter.config, 0x301c2);

	xp_test_fails(xp_event_parse("cylces", 1000, &intel, &event), XP_ERR_NOT_FOUND, "cylces");
	xp_test_fails(xp_event_parse("cycles:5", 1000, &intel, &event), XP_ERR_USAGE,
	              "out of range");
}

static void a_models_own_events_come_from_libpfm(void **state)
{
	const struct xenprof_info amd = { .cpu_khz = 2000000 };
	struct xp_event_choice event;

	(void)state;
	xp_test_succeeds(
		xp_event_parse("L1_DTLB_MISS:TLB_RELOAD_4K_L2_HIT:5000", 1000, &amd, &event));
	assert_int_equal(event.counter.config, 0x30145);
	assert_int_equal(event.counter.period, 5000);
	xp_test_fails(xp_event_parse("RETIRED_INSTRUCTIONS:u", 1000, &amd, &event),
	              XP_ERR_UNSUPPORTED, "ring");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(with_no_list_every_guest_is_passive),
		cmocka_unit_test(a_domain_listed_by_id_keeps_its_place_after_a_reboot),
		cmocka_unit_test(images_match_by_position),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(events_go_by_any_of_their_names),
		cmocka_unit_test(a_models_own_events_come_from_libpfm),
	};

	setenv("LIBPFM_FORCE_PMU", "amd64_fam17h_zen2", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

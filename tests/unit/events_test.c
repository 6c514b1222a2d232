// SPDX-License-Identifier: GPL-3.0-or-later
// What users type to choose events.
#include "coordinator/events.h"
#include "tests/unit/support/images.h"

static void events_go_by_any_of_their_names(void **state)
{
	const struct xenprof_info intel = { .cpu_khz = 2000000, .pmu.flags = XENPROF_INFO_INTEL };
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
		cmocka_unit_test(events_go_by_any_of_their_names),
		cmocka_unit_test(a_models_own_events_come_from_libpfm),
	};

	setenv("LIBPFM_FORCE_PMU", "amd64_fam17h_zen2", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

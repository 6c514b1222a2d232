// SPDX-License-Identifier: GPL-3.0-or-later
// What users type to choose events.
#include <glib.h>
#include <perfmon/pfmlib.h>

#include "coordinator/sources/counters.h"
#include "coordinator/sources/event_constraints.h"
#include "tests/unit/support/images.h"

#define FIXED(n) (XENPROF_FIRST_FIXED + (n))
#define INTEL(model, general)                                                                      \
	{                                                                                          \
		.flags = XENPROF_INFO_INTEL,                                                       \
		.signature = 0x600 | ((model)&0xf) << 4 | ((model) >> 4) << 16,                    \
		.free_counters = (general) | 7ULL << XENPROF_FIRST_FIXED                           \
	}
#define AMD(family)                                                                                \
	{                                                                                          \
		.signature = 0xf00 | ((family)-0xf) << 20, .free_counters = 0x3f                   \
	}

static const struct xenprof_pmu haswell = INTEL(0x3f, 0xf), ice_lake = INTEL(0x6a, 0xff),
				sapphire_rapids = INTEL(0x8f, 0xff), bulldozer = AMD(0x15),
				zen = AMD(0x17);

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

// Earlier models stay known, so a name that several have needs its prefix.
static void use_libpfm_model(const char *name)
{
	pfm_terminate();
	setenv("LIBPFM_FORCE_PMU", name, 1);
}

static void a_models_own_events_come_from_libpfm(void **state)
{
	const struct xenprof_info amd = { .cpu_khz = 2000000, .pmu = zen };
	struct xp_event_choice event;

	(void)state;
	use_libpfm_model("amd64_fam17h_zen2");
	xp_test_succeeds(
		xp_event_parse("L1_DTLB_MISS:TLB_RELOAD_4K_L2_HIT:5000", 1000, &amd, &event));
	assert_int_equal(event.counter.config, 0x30145);
	assert_int_equal(event.counter.period, 5000);
	xp_test_fails(xp_event_parse("RETIRED_INSTRUCTIONS:u=1", 1000, &amd, &event),
	              XP_ERR_UNSUPPORTED, "ring");
}

static void an_event_limited_to_layers_counts_every_ring(void **state)
{
	const struct xenprof_info amd = { .cpu_khz = 2000000, .pmu = zen };
	struct xp_event_choice event;

	(void)state;
	xp_test_succeeds(xp_event_parse("cycles:u:100000", 1000, &amd, &event));
	assert_string_equal(event.name, "cycles:u");
	assert_int_equal(event.counter.config, 0x30076);
	assert_int_equal(event.counter.period, 100000);
	assert_int_equal(event.counter.flags, XENPROF_COUNTER_CYCLES |
	                                              XENPROF_COUNTER_SKIP(XENPROF_LAYER_XEN) |
	                                              XENPROF_COUNTER_SKIP(XENPROF_LAYER_KERNEL));
	xp_test_succeeds(xp_event_parse("rc0:hk", 1000, &amd, &event));
	assert_int_equal(event.counter.flags, XENPROF_COUNTER_SKIP(XENPROF_LAYER_USER));
	xp_test_succeeds(xp_event_parse("rc0:ukh", 1000, &amd, &event));
	assert_int_equal(event.counter.flags, 0);
	xp_test_fails(xp_event_parse("cycles:ux", 1000, &amd, &event), XP_ERR_NOT_FOUND,
	              "cycles:ux");
}

static struct xenprof_pmu with_watchdog(struct xenprof_pmu pmu)
{
	pmu.flags |= XENPROF_INFO_WATCHDOG;
	pmu.free_counters &= ~1ULL;
	return pmu;
}

static struct xp_error *plan(struct xenprof_pmu pmu, const char *list, struct xp_counters *planned)
{
	const struct xenprof_info info = { .cpu_khz = 2000000, .pmu = pmu };
	g_auto(GStrv) names = g_strsplit(list, ",", 0);

	*planned = (struct xp_counters){ .nr_events = g_strv_length(names) };
	for (uint32_t i = 0; i < planned->nr_events; i++)
		XP_TRY(xp_event_parse(names[i], 1000, &info, &planned->events[i]));
	return xp_events_place(planned->events, planned->nr_events, &pmu);
}

static void assert_placed(struct xenprof_pmu pmu, const char *list, const uint32_t *counters)
{
	struct xp_counters planned;

	xp_test_succeeds(plan(pmu, list, &planned));
	for (uint32_t i = 0; i < planned.nr_events; i++)
		assert_int_equal(planned.events[i].counter.counter, counters[i]);
}

#define ASSERT_PLACED(pmu, list, ...)                                                              \
	assert_placed(pmu, list, (uint32_t[XENPROF_MAX_EVENTS]){ __VA_ARGS__ })

static void intels_events_go_to_counters_that_count_them(void **state)
{
	struct xp_counters planned;

	(void)state;
	use_libpfm_model("hsw_ep");
	ASSERT_PLACED(haswell, "L1D_PEND_MISS:PENDING", 2);
	ASSERT_PLACED(with_watchdog(haswell), "cycles,branches,L1D_PEND_MISS:PENDING", 1, 3, 2);
	ASSERT_PLACED(with_watchdog(haswell), "cycles,branches,cache-misses,r148", FIXED(1), 1, 3,
	              2);
	ASSERT_PLACED(haswell, "ref-cycles,bus-cycles", FIXED(2), 0);
	xp_test_fails(plan(haswell, "r148,r8a3", &planned), XP_ERR_LIMIT, "r8a3");
	xp_test_fails(plan(haswell, "r400", &planned), XP_ERR_UNSUPPORTED, "lacks");
	xp_test_fails(plan(haswell, "r1000300", &planned), XP_ERR_UNSUPPORTED, "lacks");

	use_libpfm_model("icx");
	ASSERT_PLACED(with_watchdog(ice_lake), "branches,r1d1,r2d1,r4d1", 4, 1, 2, 3);
	xp_test_fails(plan(with_watchdog(ice_lake), "r1d1,r2d1,r4d1,r8d1", &planned), XP_ERR_LIMIT,
	              "r8d1");
	ASSERT_PLACED(ice_lake, "icx::CPU_CLK_UNHALTED:REF_TSC,icx::INST_RETIRED:ANY", FIXED(2), 0);
	xp_test_succeeds(plan(ice_lake, "icx::INST_RETIRED:ANY", &planned));
	assert_int_equal(planned.events[0].counter.config, 0x300c0);
}

static void topdown_events_are_told_from_fixed_counters(void **state)
{
	struct xenprof_pmu pmu = sapphire_rapids;
	struct xp_counters planned;

	(void)state;
	use_libpfm_model("spr");
	pmu.free_counters |= 1ULL << FIXED(3);
	xp_test_succeeds(plan(
		pmu,
		"spr::TOPDOWN:SLOTS,spr::TOPDOWN:BACKEND_BOUND_SLOTS,spr::TOPDOWN:BAD_SPEC_SLOTS,"
		"spr::CPU_CLK_UNHALTED:THREAD",
		&planned));
	assert_int_equal(planned.events[0].counter.counter, FIXED(3));
	assert_int_equal(planned.events[1].counter.config, 0x302a4);
	assert_int_equal(planned.events[2].counter.config, 0x304a4);
	assert_int_equal(planned.events[2].counter.counter, 0);
	assert_int_equal(planned.events[3].period_ns, 1000000);
	xp_test_fails(plan(with_watchdog(pmu), "spr::TOPDOWN:BAD_SPEC_SLOTS", &planned),
	              XP_ERR_BUSY, "watchdog");
}

static void amds_events_go_to_counters_that_count_them(void **state)
{
	struct xp_counters planned;

	(void)state;
	use_libpfm_model("amd64_fam17h_zen2");
	ASSERT_PLACED(zen, "RETIRED_SSE_AVX_FLOPS:ANY,cycles", 0, 2);
	ASSERT_PLACED(with_watchdog(zen), "cycles,instructions,branches,rff03", 1, 2, 3, 4);
	xp_test_fails(plan(with_watchdog(zen), "r103,r203,r403", &planned), XP_ERR_LIMIT, "r403");
	xp_test_fails(plan(zen, "ref-cycles", &planned), XP_ERR_UNSUPPORTED, "cannot count");

	ASSERT_PLACED(with_watchdog(bulldozer), "instructions,cycles,cache-misses,rff03", 4, 1, 2,
	              3);
	xp_test_fails(plan(bulldozer, "r7e0", &planned), XP_ERR_UNSUPPORTED, "lacks");
}

static bool can_be_placed(const struct xp_event_choice *events, const struct xenprof_pmu *pmu)
{
	for (unsigned int choice = 0; choice < 6 * 6 * 6 * 6; choice++) {
		uint64_t available = pmu->free_counters;
		int i = 0;

		for (unsigned int rest = choice; i < XENPROF_MAX_EVENTS; i++, rest /= 6) {
			const uint64_t counter = 1ULL << rest % 6;

			if (!(counter & available & xp_event_counters(&events[i].counter, pmu)))
				break;
			available &= ~counter;
		}
		if (i == XENPROF_MAX_EVENTS)
			return true;
	}
	return false;
}

// Family 15h's sets of counters overlap, so no greedy order would do.
static void a_placement_is_found_whenever_there_is_one(void **state)
{
	const struct xenprof_pmu pmu = with_watchdog(bulldozer);
	g_autoptr(GRand) generator = g_rand_new_with_seed(1);
	int refused = 0;

	(void)state;
	for (int round = 0; round < 1000; round++) {
		struct xp_event_choice events[XENPROF_MAX_EVENTS] = { 0 };
		uint64_t available = pmu.free_counters;

		for (size_t i = 0; i < XP_COUNT(events); i++)
			events[i].counter.config = g_rand_int_range(generator, 0, 0xa0);
		XP_AUTO(xp_error) error = xp_events_place(events, XP_COUNT(events), &pmu);

		assert_int_equal(!error, can_be_placed(events, &pmu));
		refused += !!error;
		for (size_t i = 0; !error && i < XP_COUNT(events); i++) {
			const uint64_t counter = 1ULL << events[i].counter.counter;

			assert_true(counter & available &
			            xp_event_counters(&events[i].counter, &pmu));
			available &= ~counter;
		}
	}
	assert_in_range(refused, 100, 900);
}

static void periods_follow_the_measured_clock(void **state)
{
	// One second on each of two CPUs, at 3 GHz, where the TSC has 2.
	const struct xenprof_core_clock cpu = {
		.ns = XP_NS_PER_S,
		.cycles = 3000000000,
		.periods = { 1000 << XENPROF_PERIODS_SHIFT, 500 << XENPROF_PERIODS_SHIFT },
	};
	struct xenprof_core_clock sum = { 0 };
	struct xp_counters planned;

	(void)state;
	xp_test_succeeds(plan(haswell, "cycles,cycles:6000000,ref-cycles,instructions", &planned));
	assert_false(xp_counters_correct(&planned, &sum));

	xp_core_clock_add(&sum, &cpu);
	xp_core_clock_add(&sum, &cpu);
	assert_true(xp_counters_correct(&planned, &sum));
	assert_int_equal(planned.events[0].counter.period, 3000000);
	assert_int_equal(planned.events[0].period_ns, 1000000);
	assert_int_equal(planned.events[1].counter.period, 6000000);
	assert_int_equal(planned.events[1].period_ns, 2000000);
	assert_int_equal(planned.events[2].counter.period, 2000000);
	assert_int_equal(planned.events[2].period_ns, 1000000);
	assert_int_equal(planned.events[3].period_ns, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(events_go_by_any_of_their_names),
		cmocka_unit_test(a_models_own_events_come_from_libpfm),
		cmocka_unit_test(an_event_limited_to_layers_counts_every_ring),
		cmocka_unit_test(intels_events_go_to_counters_that_count_them),
		cmocka_unit_test(topdown_events_are_told_from_fixed_counters),
		cmocka_unit_test(amds_events_go_to_counters_that_count_them),
		cmocka_unit_test(a_placement_is_found_whenever_there_is_one),
		cmocka_unit_test(periods_follow_the_measured_clock),
	};

	use_libpfm_model("amd64_fam17h_zen2");
	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Agents that come, go and misbehave during a session, on a fake host.
#include <string.h>

#include "lib/symbolize/perf_maps.h"
#include "tests/unit/support/fake_host.h"

static const char *web[] = { "web", NULL }, *both[] = { "web,bad", NULL };

static void assert_note(const char *domain, const char *words)
{
	if (!strstr(xp_fake_recorded(domain, 0)->note, words))
		fail_msg("'%s' lacks '%s'", xp_fake_recorded(domain, 0)->note, words);
}

static void an_agent_names_every_sample_from_the_first(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake_offer(1, XP_FAKE_GOOD);
	xp_fake_create(2, "db", 2);
	xp_fake_record((struct xp_options){ .seconds = 2, .active = web });
	assert_int_equal(xp_fake_count("web", 0).by_agent, 200);
	assert_int_equal(xp_fake_count("web", 0).with_caller, 200);
	assert_int_equal(xp_fake_domain(1)->asked, 200);
	assert_int_equal(xp_fake.nr_workers, 0);
	assert_string_equal(xp_fake_recorded("web", 0)->note, "");
}

static void a_late_name_is_kept_for_its_agents_domain(void **state)
{
	xp_jit_names names = { 0 };

	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake_offer(1, XP_FAKE_GOOD);
	xp_fake_create(2, "bad", 2);
	xp_fake_offer(2, XP_FAKE_LATE);
	const struct xp_recording *recording =
		xp_fake_record((struct xp_options){ .seconds = 2, .active = both });

	xp_jit_names_recorded((struct xp_recording *)recording, &names);
	assert_int_equal(names.count, 1);
	assert_int_equal(names.items->domain, xp_fake_recorded("bad", 0)->id);
	assert_true(names.items->pid == 7 && names.items->start == 16 && names.items->end == 24);
	assert_int_equal(xp_fake_count("bad", 0).by_agent, xp_fake_count("bad", 0).all);
	free(names.items);
}

static void check_notice(unsigned int ms)
{
	if (ms != 500)
		return;
	assert_non_null(strstr(xp_fake_read(2, XENPROF_KEY_NOTICE), "--active-domains=db "));
	assert_non_null(strstr(xp_fake_read(3, XENPROF_KEY_NOTICE), "--active-domains=3 "));
	assert_non_null(strstr(xp_fake_read(4, XENPROF_KEY_NOTICE), "--active-domains=4 "));
	assert_false(xp_fake_domain(2)->policy.kernel_stack);
}

static void an_unlisted_agent_is_told_the_option_until_the_end(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake_create(2, "db", 2);
	xp_fake_offer(2, XP_FAKE_GOOD);
	xp_fake_create(3, "mail, old", 3);
	xp_fake_offer(3, XP_FAKE_GOOD);
	xp_fake_create(4, "twin", 4);
	xp_fake_offer(4, XP_FAKE_GOOD);
	xp_fake_create(5, "twin", 5);
	xp_fake.script = check_notice;
	xp_fake_record((struct xp_options){ .seconds = 1, .active = web });
	assert_int_equal(xp_fake_domain(2)->connections, 0);
	assert_null(xp_fake_read(2, XENPROF_KEY_NOTICE));
}

static void come_leave_and_return(unsigned int ms)
{
	if (ms == 4500)
		assert_int_equal(xp_fake_said("has no agent"), 0);
	if (ms == 7500 || ms == 11500)
		xp_fake_offer(1, XP_FAKE_GOOD);
	if (ms == 9400)
		xp_fake_domain(1)->agent = XP_FAKE_GONE;
	if (ms == 9000 || ms == 11000)
		assert_int_equal(xp_fake_domain(1)->policy.user_stack,
		                 ms == 9000 || !xp_fake.lacks_tables);
}

static void come_and_go(bool lacks_tables)
{
	xp_fake.lacks_tables = lacks_tables;
	xp_fake_create(1, "web", 1);
	xp_fake.script = come_leave_and_return;
	xp_fake_record((struct xp_options){ .seconds = 14, .active = web });
	const struct xp_fake_counts counts = xp_fake_count("web", 0);

	assert_int_equal(xp_fake_said("web has no agent"), 1);
	assert_int_equal(xp_fake_domain(1)->connections, 2);
	// Samples are drained each second, and go to whoever is there by then.
	assert_in_range(counts.by_agent, 400, 600);
	assert_in_range(counts.by_agent + counts.by_worker, 890, 910);
	assert_in_range(counts.unanswered, lacks_tables ? 100 : 0, lacks_tables ? 300 : 0);
	assert_note("web", "came late");
}

static void the_image_names_the_kernel_while_no_agent_does(void **state)
{
	(void)state;
	come_and_go(true);
}

static void a_sealed_worker_makes_up_for_a_missing_agent(void **state)
{
	(void)state;
	come_and_go(false);
}

static enum xp_fake_manner fault;

static void turn_bad(unsigned int ms)
{
	if (ms == 1500)
		xp_fake_offer(2, fault);
}

static void a_bad_agent_is_dropped_and_harms_no_other(void **state)
{
	static const char *const reasons[] = {
		[XP_FAKE_OLD] = "version",
		[XP_FAKE_FLOOD] = "far more",
		[XP_FAKE_MALFORMED] = "malformed frame",
		[XP_FAKE_OVERSIZED] = "framing",
		[XP_FAKE_FOREIGN] = "not its own",
	};

	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake_create(2, "bad", 2);
	xp_fake_offer(1, XP_FAKE_GOOD);
	xp_fake.script = turn_bad;
	for (fault = XP_FAKE_OLD; fault <= XP_FAKE_FOREIGN; fault++) {
		xp_fake_offer(2, XP_FAKE_GOOD);
		xp_fake_record((struct xp_options){ .seconds = 3, .active = both });
		assert_note("bad", reasons[fault]);
		assert_int_equal(xp_fake_said("dropped the agent of bad"), fault - XP_FAKE_OLD + 1);
		assert_int_equal(xp_fake_count("web", 0).by_agent, 300);
		assert_int_equal(xp_fake_count("bad", 0).by_agent, 100);
		assert_int_equal(xp_fake_count("bad", 0).by_worker, 200);
	}
}

static void offer_without_end(unsigned int ms)
{
	(void)ms;
	xp_fake_offer(1, XP_FAKE_GOOD);
}

static void offers_are_taken_once_a_second_at_most(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake.script = offer_without_end;
	xp_fake_record((struct xp_options){ .seconds = 5, .active = web });
	assert_in_range(xp_fake_domain(1)->connections, 4, 6);
}

static uint64_t ms_to_finish(double seconds)
{
	xp_fake_record((struct xp_options){ .seconds = seconds, .active = web });
	return (xp_fake.now_ns - xp_fake.started_ns) / XP_NS_PER_MS - (uint64_t)(1000 * seconds);
}

static void a_silent_agent_holds_up_the_end_only_briefly(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake_offer(1, XP_FAKE_SILENT);
	assert_in_range(ms_to_finish(2), 4000, 6000);
	assert_int_equal(xp_fake_said("waiting for the agent of web"), 1);
	assert_int_equal(xp_fake_said("200 not fully named"), 1);
	assert_int_equal(xp_fake_count("web", 0).by_worker, 200);
	// Not at all, once it has let samples time out.
	assert_in_range(ms_to_finish(15), 0, 100);
	assert_int_equal(xp_fake_count("web", 0).unanswered, 1500);
}

static void only_dom0_may_bill_a_guest_that_it_has_no_device_for(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1)->serves = 2;
	xp_fake_offer(1, XP_FAKE_GOOD);
	xp_fake_create(2, "db", 2);
	xp_fake_domain(0)->is_busy = true;
	xp_fake_domain(0)->serves = 2;
	xp_fake_record((struct xp_options){ .seconds = 1, .active = web });
	assert_int_equal(xp_fake_count("Domain-0", 0).serves, xp_fake_recorded("db", 0)->id);
	assert_int_equal(xp_fake_count("web", 0).by_agent, 100);
	assert_int_equal(xp_fake_count("web", 0).serves, 0);
}

static void destroy_web(unsigned int ms)
{
	if (ms == 1500)
		xp_fake_destroy(1);
}

static void a_backend_that_outlives_its_guest_is_still_billed_to_it(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake_domain(0)->is_busy = true;
	xp_fake_domain(0)->serves = 1;
	xp_fake.script = destroy_web;
	xp_fake_record((struct xp_options){ .seconds = 160 });
	assert_null(xp_fake_recorded("Domain-1", 0));
	assert_int_equal(xp_fake_count("Domain-0", 0).serves, xp_fake_recorded("web", 0)->id);
}

static void kill_dom0s_agent(unsigned int ms)
{
	xp_fake_domain(0)->agent = ms >= 1500 ? XP_FAKE_GONE : XP_FAKE_GOOD;
}

static void dom0s_agent_is_restarted_but_not_for_ever(void **state)
{
	(void)state;
	xp_fake_domain(0)->is_busy = true;
	xp_fake.script = kill_dom0s_agent;
	xp_fake_record((struct xp_options){ .seconds = 3 });
	assert_int_equal(xp_fake_said("started again"), 5);
	assert_int_equal(xp_fake_said("died too often"), 1);
	assert_int_equal(xp_fake_count("Domain-0", 0).by_agent, 100);
	assert_int_equal(xp_fake_count("Domain-0", 0).unanswered, 200);
}

static void the_session_goes_on_if_dom0s_agent_cannot_run(void **state)
{
	static const char *const causes[] = {
		[XP_FAKE_HUNG] = "does not answer",
		[XP_FAKE_GONE] = "its last message",
		[XP_FAKE_ABSENT] = "not installed",
	};

	(void)state;
	xp_fake_domain(0)->is_busy = true;
	for (fault = XP_FAKE_HUNG; fault <= XP_FAKE_ABSENT; fault++) {
		xp_fake_domain(0)->agent = fault;
		xp_fake_record((struct xp_options){ .seconds = 7 });
		assert_int_equal(xp_fake_count("Domain-0", 0).all, 700);
		assert_int_equal(xp_fake_said(causes[fault]), 1);
		assert_note("Domain-0", causes[fault]);
	}
	assert_int_equal(xp_fake_said("has no agent"), 0);
}

static void a_vmlinux_that_dom0s_agent_refuses_is_an_error(void **state)
{
	(void)state;
	xp_fake_domain(0)->agent = XP_FAKE_GONE;
	xp_test_fails(xp_fake_session((struct xp_options){ .seconds = 1, .vmlinux = "wrong" }),
	              XP_ERR_MISMATCH, "its last message");
	assert_int_equal(xp_fake.started_ns, 0);
}

static void offer_while_store_is_late(unsigned int ms)
{
	xp_fake.store_is_late = ms >= 500 && ms < 3500;
	if (ms == 1000)
		xp_fake_offer(2, XP_FAKE_GOOD);
}

static void agents_outlast_a_late_xenstored(void **state)
{
	(void)state;
	xp_fake_create(1, "web", 1);
	xp_fake_create(2, "bad", 2);
	xp_fake_offer(1, XP_FAKE_GOOD);
	xp_fake.script = offer_while_store_is_late;
	xp_fake_record((struct xp_options){ .seconds = 5, .active = both });
	assert_int_equal(xp_fake_said("xenstored does not answer"), 1);
	assert_int_equal(xp_fake_count("web", 0).by_agent, 500);
	assert_in_range(xp_fake_count("bad", 0).by_agent, 150, 200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		XP_FAKE_TEST(an_agent_names_every_sample_from_the_first),
		XP_FAKE_TEST(a_late_name_is_kept_for_its_agents_domain),
		XP_FAKE_TEST(an_unlisted_agent_is_told_the_option_until_the_end),
		XP_FAKE_TEST(a_sealed_worker_makes_up_for_a_missing_agent),
		XP_FAKE_TEST(the_image_names_the_kernel_while_no_agent_does),
		XP_FAKE_TEST(a_bad_agent_is_dropped_and_harms_no_other),
		XP_FAKE_TEST(offers_are_taken_once_a_second_at_most),
		XP_FAKE_TEST(a_silent_agent_holds_up_the_end_only_briefly),
		XP_FAKE_TEST(only_dom0_may_bill_a_guest_that_it_has_no_device_for),
		XP_FAKE_TEST(a_backend_that_outlives_its_guest_is_still_billed_to_it),
		XP_FAKE_TEST(dom0s_agent_is_restarted_but_not_for_ever),
		XP_FAKE_TEST(the_session_goes_on_if_dom0s_agent_cannot_run),
		XP_FAKE_TEST(a_vmlinux_that_dom0s_agent_refuses_is_an_error),
		XP_FAKE_TEST(agents_outlast_a_late_xenstored),
	};

	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}

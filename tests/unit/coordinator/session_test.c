// SPDX-License-Identifier: GPL-3.0-or-later
// How a session starts, ends and fails, on a fake host.
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "tests/unit/support/fake_host.h"

static void create_guests(uint16_t count)
{
	for (uint16_t domid = 1; domid <= count; domid++) {
		XP_AUTO_FREE char *name = xp_format("g%u", domid);

		xp_fake_create(domid, name, domid);
	}
}

static void assert_named(uint16_t first, uint16_t last, unsigned int least)
{
	for (uint16_t domid = first; domid <= last; domid++) {
		XP_AUTO_FREE char *name = xp_format("g%u", domid);
		const struct xp_fake_counts counts = xp_fake_count(name, 0);

		assert_true(counts.all >= least);
		assert_int_equal(counts.by_worker, counts.all);
		assert_int_equal(counts.with_caller, counts.all);
	}
}

static void set_busy(uint16_t first, uint16_t last, bool is_busy)
{
	for (uint16_t domid = first; domid <= last; domid++)
		xp_fake_domain(domid)->is_busy = is_busy;
}

static void wake_ten(unsigned int ms)
{
	if (ms == 10)
		set_busy(41, 50, true);
}

static void idle_guests_delay_nothing_and_lose_no_name(void **state)
{
	const uint64_t asked_ns = xp_fake.now_ns;

	(void)state;
	// Looking at them all would take longer than the session.
	create_guests(50);
	set_busy(1, 50, false);
	xp_fake.script = wake_ten;
	xp_fake.look_ns = XP_NS_PER_S;
	xp_fake_record((struct xp_options){ .seconds = 2 });
	assert_true(xp_fake.started_ns - asked_ns < XP_FAKE_LOOK_NS);
	assert_named(41, 50, 199);
	assert_in_range(xp_fake.most_looks, 2, 4);
	assert_in_range(xp_fake.nr_workers, 10, 22);
	assert_int_equal(xp_fake.nr_images, 0);
}

static void expect_fields(unsigned int ms)
{
	if (ms == 10)
		assert_true(xp_fake_domain(3)->policy.fields &&
		            xp_fake_domain(3)->policy.user_stack);
}

static void sampling_waits_for_the_looks_at_busy_guests_but_not_for_ever(void **state)
{
	uint64_t asked_ns = xp_fake.now_ns;

	(void)state;
	create_guests(3);
	xp_fake.nr_fields = 1;
	xp_fake.script = expect_fields;
	xp_fake_record((struct xp_options){ .seconds = 1 });
	assert_in_range(xp_fake.started_ns - asked_ns, XP_FAKE_LOOK_NS, 4 * XP_FAKE_LOOK_NS);
	assert_int_equal(xp_fake_recorded("g3", 0)->look, XP_LOOK_LINUX);

	asked_ns = xp_fake.now_ns;
	xp_fake.script = NULL;
	xp_fake.look_ns = 9 * XP_NS_PER_S;
	xp_fake_record((struct xp_options){ .seconds = 1 });
	assert_in_range(xp_fake.started_ns - asked_ns, 5 * XP_NS_PER_S, 5200 * XP_NS_PER_MS);
	assert_named(1, 3, 100);
}

static void no_name_is_lost_when_too_much_is_held(void **state)
{
	(void)state;
	// The first drain finds over 48 MiB for the 10 guests that have yet to be looked at.
	create_guests(50);
	set_busy(1, 50, false);
	xp_fake.script = wake_ten;
	xp_fake.look_ns = XP_NS_PER_S;
	xp_fake.stack_bytes = 60000;
	xp_fake_record((struct xp_options){ .seconds = 1.1 });
	assert_named(41, 50, 109);
}

static void wake_all(unsigned int ms)
{
	if (ms == 10)
		set_busy(1, 60, true);
}

static void a_crowd_of_guests_loses_stacks_before_it_exhausts_dom0(void **state)
{
	unsigned int bare = 0;

	(void)state;
	create_guests(60);
	set_busy(1, 60, false);
	xp_fake.script = wake_all;
	xp_fake.look_ns = XP_NS_PER_S;
	xp_fake.stack_bytes = 60000;
	xp_fake_record((struct xp_options){ .seconds = 0.4 });
	assert_in_range(xp_fake.most_looks, 5, 16);
	for (unsigned int domid = 1; domid <= 60; domid++) {
		XP_AUTO_FREE char *name = xp_format("g%u", domid);
		const struct xp_fake_counts counts = xp_fake_count(name, 0);

		assert_true(counts.with_caller);
		assert_int_equal(counts.by_worker, counts.all);
		bare += counts.all - counts.with_caller;
	}
	assert_true(bare);
}

static void a_look_that_never_ends_does_not_keep_the_session(void **state)
{
	(void)state;
	create_guests(1);
	xp_fake.worker = XP_FAKE_HUNG;
	xp_fake_record((struct xp_options){ .seconds = 1 });
	assert_non_null(strstr(xp_fake_recorded("g1", 0)->note, "its look took over 60 s"));
	assert_int_equal(xp_fake_count("g1", 0).unanswered, xp_fake_count("g1", 0).all);
}

static void fields_that_xen_would_refuse_are_left_out(void **state)
{
	(void)state;
	create_guests(1);
	xp_fake.nr_fields = XENPROF_MAX_FIELDS + 1;
	xp_fake_record((struct xp_options){ .seconds = 1 });
	assert_null(xp_fake_domain(1)->policy.fields);
	assert_named(1, 1, 100);
}

static unsigned int drains_by_second[8];

/** A process starts in the fifth second. */
static void count_drains(unsigned int ms)
{
	xp_fake.has_new_process |= ms == 4500;
	drains_by_second[ms / 1000] += xp_fake.nr_drains;
	xp_fake.nr_drains = 0;
}

static void record_drains(bool marks_processes)
{
	memset(drains_by_second, 0, sizeof(drains_by_second));
	create_guests(1);
	xp_fake.nr_fields = 1;
	xp_fake.marks_processes = marks_processes;
	xp_fake.script = count_drains;
	xp_fake_record((struct xp_options){ .seconds = 7.5 });
	assert_named(1, 1, 750);
}

static void the_rings_are_drained_once_a_second_unless_a_process_is_young(void **state)
{
	(void)state;
	xp_fake.has_new_threads = true;
	record_drains(true);
	assert_int_equal(drains_by_second[3], 1);
	assert_in_range(drains_by_second[5], 9, 11);
	assert_int_equal(drains_by_second[7], 1);
}

static void a_source_that_marks_no_process_is_drained_more_often(void **state)
{
	(void)state;
	record_drains(false);
	assert_in_range(drains_by_second[3], 4, 5);
}

static void guests_without_tables_share_their_image(void **state)
{
	(void)state;
	create_guests(5);
	xp_fake.lacks_tables = true;
	xp_fake.worker_ready_ns = xp_fake.now_ns + 4 * XP_NS_PER_S;
	xp_fake_record((struct xp_options){ .seconds = 2 });
	assert_named(1, 5, 200);
	assert_int_equal(xp_fake.nr_images, 1);
	assert_string_equal(xp_fake_recorded("g1", 0)->note, "");
}

static void finish_booting(unsigned int ms)
{
	xp_fake.is_booting = ms < 3500;
}

static void a_guest_that_boots_is_named_from_its_last_fruitless_look_on(void **state)
{
	(void)state;
	create_guests(1);
	xp_fake.is_booting = true;
	xp_fake.script = finish_booting;
	xp_fake_record((struct xp_options){ .seconds = 6 });
	assert_in_range(xp_fake_count("g1", 0).by_worker, 250, 300);
	assert_string_equal(xp_fake_recorded("g1", 0)->note, "");
}

static void looks_back_off_and_spare_guests_that_do_not_run(void **state)
{
	(void)state;
	create_guests(3);
	set_busy(2, 3, false);
	xp_fake_domain(3)->info.flags = XEN_DOMINF_paused;
	xp_fake.is_booting = true;
	xp_fake_record((struct xp_options){ .seconds = 120 });
	assert_in_range(xp_fake.nr_workers, 15, 28);
	assert_int_equal(xp_fake_recorded("g1", 0)->look, XP_LOOK_FAILED);
	assert_string_equal(xp_fake_recorded("g1", 0)->note, "unnamed: it has no tables");
	assert_int_equal(xp_fake_recorded("g3", 0)->look, XP_LOOK_NONE);
}

static void without_stacks_nothing_is_copied(void **state)
{
	(void)state;
	create_guests(1);
	xp_fake.nr_fields = 1;
	// Code outside the kernel's own text, such as a module's, may change its name.
	xp_fake_record((struct xp_options){ .seconds = 3, .source.no_stacks = true });
	assert_int_equal(xp_fake.workers_asked, 300);
	g_string_truncate(xp_fake.said, 0);
	xp_fake.workers_asked = 0;
	xp_fake.text_end = UINT64_MAX;
	xp_fake_record((struct xp_options){ .seconds = 3, .source.no_stacks = true });
	assert_in_range(xp_fake.workers_asked, 4, 100);
	assert_null(xp_fake_domain(1)->policy.fields);
	assert_int_equal(xp_fake_count("g1", 0).by_worker, 300);
	assert_int_equal(xp_fake_count("g1", 0).with_caller, 0);
	assert_int_equal(xp_fake_said("300 samples in 3.0 s by counters, 0 lost; see"), 1);
}

static void assert_fails_to_start(struct xp_options options, enum xp_errc code, const char *words)
{
	g_autofree char *kept = NULL;

	unlink(XP_FAKE_RECORDING);
	xp_test_write(XP_FAKE_RECORDING, "older", strlen("older"));
	options.seconds = 1;
	xp_test_fails(xp_fake_session(options), code, words);
	assert_true(g_file_get_contents(XP_FAKE_RECORDING, &kept, NULL, NULL));
	assert_string_equal(kept, "older");
}

#define LIST(...) ((const char *[]){ __VA_ARGS__, NULL })

static void a_session_that_cannot_start_leaves_the_older_recording(void **state)
{
	(void)state;
	create_guests(1);
	assert_fails_to_start((struct xp_options){ .passive = LIST("nosuch") }, XP_ERR_NOT_FOUND,
	                      "nosuch");
	assert_fails_to_start((struct xp_options){ .active = LIST("g1"), .passive = LIST("1") },
	                      XP_ERR_USAGE, "both active and passive");
	assert_fails_to_start((struct xp_options){ .images = LIST("g1=missing") }, XP_ERR_SYSTEM,
	                      "the image for g1");
	assert_fails_to_start((struct xp_options){ .source.name = "nosuch" }, XP_ERR_USAGE,
	                      "auto, counters, timer, poll or perf");
	assert_fails_to_start(
		(struct xp_options){ .source = { .name = "timer", .events = LIST("cycles") } },
		XP_ERR_USAGE, "counts no events");
	xp_fake.worker = XP_FAKE_MISMATCH;
	assert_fails_to_start((struct xp_options){ .images = LIST("g1=kernel") }, XP_ERR_MISMATCH,
	                      "the image for g1: it is another kernel");
}

static void a_wrong_image_that_nobody_named_costs_only_names(void **state)
{
	(void)state;
	create_guests(1);
	xp_fake.lacks_tables = true;
	xp_fake.worker = XP_FAKE_MISMATCH;
	xp_fake_record((struct xp_options){ .seconds = 2 });
	assert_string_equal(xp_fake_recorded("g1", 0)->note, "unnamed: it is another kernel");
	assert_int_equal(xp_fake_count("g1", 0).all, 200);
	assert_int_equal(xp_fake_count("g1", 0).by_worker, 0);
}

static void auto_takes_the_next_source_and_records_why(void **state)
{
	(void)state;
	xp_fake.lacks_counters = true;
	const struct xp_recording *recording =
		xp_fake_record((struct xp_options){ .seconds = 0.1 });

	assert_string_equal(recording->session.source, "timer");
	assert_string_equal(recording->session.source_reason, "no counters");
	assert_fails_to_start((struct xp_options){ .source.name = "counters" }, XP_ERR_NOT_FOUND,
	                      "no counters");
	assert_fails_to_start((struct xp_options){ .source.events = LIST("cycles") },
	                      XP_ERR_NOT_FOUND, "no counters");
	xp_fake.lacks_counters = false;
	recording = xp_fake_record(
		(struct xp_options){ .seconds = 0.1, .source.events = LIST("cpu-clock") });
	assert_string_equal(recording->session.source, "timer");
}

static void a_counter_that_does_not_count_ends_the_session(void **state)
{
	XP_AUTO(xp_recording) recording = NULL;

	(void)state;
	create_guests(1);
	xp_fake.counters_are_stuck = true;
	xp_test_fails(xp_fake_session((struct xp_options){ .seconds = 60 }), XP_ERR_UNSUPPORTED,
	              "has not advanced");
	xp_test_succeeds(xp_recording_read(XP_FAKE_RECORDING, NULL, NULL, &recording));
	assert_true(recording->is_complete);
	assert_int_equal(recording->kept, 100);
}

static void interrupt(unsigned int ms)
{
	if (ms == 1500 || ms == 2500)
		raise(SIGINT);
}

static void ctrl_c_saves_and_another_gives_up_on_names(void **state)
{
	(void)state;
	create_guests(1);
	xp_fake.worker = XP_FAKE_SILENT;
	xp_fake.script = interrupt;
	xp_fake_record((struct xp_options){ 0 });
	assert_int_equal(xp_fake_count("g1", 0).unanswered, 150);
	assert_int_equal(xp_fake.now_ns - xp_fake.started_ns, 2500 * XP_NS_PER_MS);
}

static void let_the_command_run(unsigned int ms)
{
	(void)ms;
	usleep(1000);
}

static void a_command_ends_the_session_and_its_failure_is_told(void **state)
{
	(void)state;
	xp_fake.script = let_the_command_run;
	xp_fake_record((struct xp_options){ .command = LIST("true") });
	XP_AUTO(xp_error) error = xp_fake_session((struct xp_options){ .command = LIST("false") });

	assert_non_null(error);
	assert_string_equal(error->message, "false exited with status 1; the recording is whole");
}

static void expect_the_command_after_the_look(unsigned int ms)
{
	if (ms < 900)
		assert_int_equal(access("ran", F_OK), -1);
	usleep(1000);
}

static void a_command_waits_for_the_looks_at_idle_guests(void **state)
{
	(void)state;
	create_guests(1);
	set_busy(1, 1, false);
	xp_fake.look_ns = XP_NS_PER_S;
	xp_fake.script = expect_the_command_after_the_look;
	assert_fails_to_start((struct xp_options){ .command = LIST("./missing") }, XP_ERR_SYSTEM,
	                      "cannot run");
	xp_fake_record((struct xp_options){ .command = LIST("touch", "ran") });
	assert_int_equal(access("ran", F_OK), 0);
	// Its time counts from then.
	xp_fake.script = NULL;
	const struct xp_recording *recording = xp_fake_record(
		(struct xp_options){ .seconds = 0.5, .command = LIST("sleep", "60") });

	assert_in_range(recording->end_ns - recording->start_ns, 1500 * XP_NS_PER_MS,
	                1600 * XP_NS_PER_MS);
}

static void kill_worker(unsigned int ms)
{
	if (ms == 1400) {
		xp_fake.worker = XP_FAKE_GONE;
		xp_fake_run_peers();
		xp_fake.worker = XP_FAKE_GOOD;
	}
}

static void a_worker_that_dies_is_started_again(void **state)
{
	(void)state;
	create_guests(2);
	xp_fake.script = kill_worker;
	xp_fake_record((struct xp_options){ .seconds = 3 });
	assert_int_equal(xp_fake_said("the worker of g2 died; it has been started again"), 1);
	assert_named(1, 2, 300);
	xp_fake.lacks_tables = true;
	xp_fake_record((struct xp_options){ .seconds = 3 });
	assert_int_equal(xp_fake_said("the reader of kernel died; it has been started again"), 1);
	assert_named(1, 2, 300);
}

static void a_guest_that_breaks_its_workers_is_named_from_its_image(void **state)
{
	(void)state;
	create_guests(1);
	xp_fake.namers_crash = true;
	xp_fake_record((struct xp_options){ .seconds = 2 });
	assert_int_equal(xp_fake.nr_workers, 6);
	assert_named(1, 1, 200);
	assert_non_null(strstr(xp_fake_recorded("g1", 0)->note, "its workers failed"));
}

static void leave_and_return(unsigned int ms)
{
	if (ms == 1000)
		xp_fake_destroy(1);
	if (ms == 1100)
		assert_int_equal(xp_fake.nr_revoked, 1);
	if (ms == 6000)
		assert_int_equal(xp_fake.nr_readers, 0);
	if (ms == 40000)
		xp_fake_create(2, "late", 2);
}

static void a_worker_that_no_domain_uses_is_ended(void **state)
{
	(void)state;
	create_guests(1);
	xp_fake.script = leave_and_return;
	xp_fake_record((struct xp_options){ .seconds = 42 });
	assert_int_equal(xp_fake.nr_workers, 2);
	assert_int_equal(xp_fake_count("late", 0).by_worker, 200);
	assert_int_equal(xp_fake_said("died"), 0);

	xp_fake_destroy(2);
	create_guests(1);
	xp_fake.lacks_tables = true;
	xp_fake_record((struct xp_options){ .seconds = 42 });
	assert_int_equal(xp_fake.nr_images, 2);
	assert_int_equal(xp_fake_count("late", 0).by_worker, 200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		XP_FAKE_TEST(idle_guests_delay_nothing_and_lose_no_name),
		XP_FAKE_TEST(sampling_waits_for_the_looks_at_busy_guests_but_not_for_ever),
		XP_FAKE_TEST(fields_that_xen_would_refuse_are_left_out),
		XP_FAKE_TEST(the_rings_are_drained_once_a_second_unless_a_process_is_young),
		XP_FAKE_TEST(a_source_that_marks_no_process_is_drained_more_often),
		XP_FAKE_TEST(guests_without_tables_share_their_image),
		XP_FAKE_TEST(a_guest_that_boots_is_named_from_its_last_fruitless_look_on),
		XP_FAKE_TEST(looks_back_off_and_spare_guests_that_do_not_run),
		XP_FAKE_TEST(no_name_is_lost_when_too_much_is_held),
		XP_FAKE_TEST(a_crowd_of_guests_loses_stacks_before_it_exhausts_dom0),
		XP_FAKE_TEST(a_look_that_never_ends_does_not_keep_the_session),
		XP_FAKE_TEST(without_stacks_nothing_is_copied),
		XP_FAKE_TEST(a_session_that_cannot_start_leaves_the_older_recording),
		XP_FAKE_TEST(a_wrong_image_that_nobody_named_costs_only_names),
		XP_FAKE_TEST(auto_takes_the_next_source_and_records_why),
		XP_FAKE_TEST(a_counter_that_does_not_count_ends_the_session),
		XP_FAKE_TEST(ctrl_c_saves_and_another_gives_up_on_names),
		XP_FAKE_TEST(a_command_ends_the_session_and_its_failure_is_told),
		XP_FAKE_TEST(a_command_waits_for_the_looks_at_idle_guests),
		XP_FAKE_TEST(a_worker_that_dies_is_started_again),
		XP_FAKE_TEST(a_guest_that_breaks_its_workers_is_named_from_its_image),
		XP_FAKE_TEST(a_worker_that_no_domain_uses_is_ended),
	};

	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}

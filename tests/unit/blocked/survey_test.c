// SPDX-License-Identifier: GPL-3.0-or-later
// Surveys of a made-up machine, on a made-up clock: what they estimate, and what they cost.
#include "lib/blocked/survey.h"

#include <math.h>

#include "tests/unit/support/recordings.h"

#define SURVEY_NS 70000
#define MAX_THREADS 20000

struct machine {
	struct xp_threads base;
	struct xp_thread_ops ops;
	uint32_t nr_threads, nr_candidates, cursor; // only the first few ever block
	bool (*is_blocked)(uint64_t thread, uint64_t time_ns);
	uint64_t now_ns, spent_ns;

	struct xp_wire out;
	double share_ns;
	double surveyed_ns, blocked_ns, thread_ns[MAX_THREADS + 1];
	uint32_t nr_messages;
};

static struct machine machine;

static bool count(struct xp_threads *threads, struct xp_run_queues *out)
{
	for (uint32_t id = 1; id <= machine.nr_candidates && !threads->ops->counts_only_io; id++)
		out->nr_blocked += machine.is_blocked(id, machine.now_ns);
	machine.spent_ns += out->cost_ns = SURVEY_NS;
	return true;
}

static uint64_t next(struct xp_threads *threads)
{
	machine.spent_ns += threads->ops->sweep_ns;
	return machine.cursor = machine.cursor ? machine.cursor - 1 : machine.nr_threads;
}

static void rewind_walk(struct xp_threads *threads)
{
	(void)threads;
	machine.cursor = 0;
}

static void check(struct xp_threads *threads, const uint64_t *ids, size_t nr_ids, uint8_t *states)
{
	assert_in_range(nr_ids, 1, XP_MAX_CHECKED_THREADS);
	machine.spent_ns += nr_ids * threads->ops->check_ns;
	for (size_t i = 0; i < nr_ids; i++)
		states[i] = ids[i] <= machine.nr_candidates &&
		                            machine.is_blocked(ids[i], machine.now_ns)
		                    ? XP_THREAD_BLOCKED
		                    : XP_THREAD_OTHER;
}

static void take_messages(void)
{
	for (struct xp_message message;
	     !xp_wire_take(&machine.out, 4096, &message) && message.body;) {
		const struct xenprof_survey *survey = message.body;
		const double length_ns = survey->to_ns - survey->from_ns;

		assert_true(length_ns <= XENPROF_MAX_SURVEY_NS);
		machine.nr_messages++;
		machine.surveyed_ns += length_ns;
		machine.blocked_ns += length_ns * survey->nr_blocked;
		machine.share_ns = length_ns * survey->nr_found / (survey->nr_answers ?: 1);
	}
}

static void describe(struct xp_threads *threads, uint64_t id, uint64_t time_ns,
                     struct xp_description *out)
{
	assert_true(machine.is_blocked(id, time_ns));
	machine.spent_ns += threads->ops->describe_ns;
	out->tid = id;
}

static void answer(void *context, struct xp_description *thread)
{
	(void)context;
	take_messages();
	machine.thread_ns[thread->tid] += machine.share_ns;
}

static uint64_t now(void *context)
{
	(void)context;
	return machine.now_ns;
}

static void build(uint32_t nr_threads, uint32_t nr_candidates,
                  bool (*is_blocked)(uint64_t thread, uint64_t time_ns))
{
	machine = (struct machine){
		.base.ops = &machine.ops,
		.ops = { .check_ns = 4000,
		         .sweep_ns = 30000,
		         .describe_ns = 130000,
		         .count = count,
		         .next = next,
		         .rewind = rewind_walk,
		         .check = check,
		         .describe = describe },
		.nr_threads = nr_threads,
		.nr_candidates = nr_candidates,
		.is_blocked = is_blocked,
		.now_ns = 1000 * XP_NS_PER_S,
	};
}

/** Whatever the machine does, the cost keeps to the budget, and all of the time is covered. */
static void run(uint64_t seconds)
{
	XP_AUTO(xp_survey)
	survey = xp_survey_new(&(struct xp_survey_host){
		.threads = &machine.base, .out = &machine.out, .now = now, .answer = answer });
	const uint64_t end_ns = machine.now_ns + seconds * XP_NS_PER_S;

	xp_survey_order(survey, 1);
	while ((machine.now_ns = xp_survey_due_ns(survey)) < end_ns) {
		xp_survey_run(survey);
		take_messages();
	}
	xp_survey_order(survey, 0);
	take_messages();
	xp_wire_clear(&machine.out);
	assert_true(xp_survey_due_ns(survey) == UINT64_MAX);
	assert_in_range(machine.spent_ns, 1,
	                (seconds + 4) * XP_SURVEY_NS_PER_SECOND + XP_SURVEY_SAVED_NS);
	assert_true(fabs(machine.surveyed_ns / XP_NS_PER_S - (double)seconds) < 4);
}

static void assert_near(double ns, double threads, double error)
{
	if (fabs(ns / machine.surveyed_ns - threads) > error)
		fail_msg("%.3f threads were blocked on average, not %.3f", ns / machine.surveyed_ns,
		         threads);
}

static bool always(uint64_t thread, uint64_t time_ns)
{
	return thread && time_ns;
}

static void a_quiet_machine_costs_little_whatever_its_size(void **state)
{
	(void)state;
	build(MAX_THREADS, 0, always);
	run(100);
	assert_true(machine.blocked_ns == 0);
	assert_in_range(machine.spent_ns, 1, 102 * SURVEY_NS);
	assert_in_range(machine.nr_messages, 20, 40);
}

/** In step with each round rate at which a survey might run. */
static bool in_a_rhythm(uint64_t thread, uint64_t time_ns)
{
	return time_ns % XP_NS_PER_S / (100 * XP_NS_PER_MS) < (thread == 1 ? 6 : 2);
}

/** With long quiet spells, so that the rate keeps changing. */
static bool in_bursts(uint64_t thread, uint64_t time_ns)
{
	return thread == 1 && time_ns % (10 * XP_NS_PER_S) < 1500 * XP_NS_PER_MS;
}

static void no_rhythm_and_no_change_of_rate_biases_it(void **state)
{
	(void)state;
	build(200, 2, in_a_rhythm);
	run(2000);
	assert_near(machine.thread_ns[1], 0.6, 0.01);
	assert_near(machine.thread_ns[2], 0.2, 0.01);
	build(200, 1, in_bursts);
	run(20000);
	assert_near(machine.thread_ns[1], 0.15, 0.005);
}

static void among_thousands_the_count_is_right_before_the_name_is(void **state)
{
	(void)state;
	build(5000, 1, always);
	run(20);
	assert_near(machine.blocked_ns, 1, 0.001);
	assert_near(machine.thread_ns[1], 0, 0);
	build(5000, 1, always);
	run(2000);
	assert_near(machine.thread_ns[1], 0.85, 0.1);
}

static void a_thread_that_was_sampled_is_found_at_once(void **state)
{
	(void)state;
	build(MAX_THREADS, 1, always);
	xp_threads_hint(&machine.base, 1);
	run(20);
	assert_near(machine.thread_ns[1], 1, 0.001);
}

static bool only_the_newest(uint64_t thread, uint64_t time_ns)
{
	return thread == 5000 && time_ns;
}

static void a_new_thread_is_found_at_once_wherever_the_sweep_was(void **state)
{
	(void)state;
	build(5000, 5000, only_the_newest);
	machine.cursor = 4000;
	run(20);
	assert_near(machine.thread_ns[5000], 1, 0.001);
}

static void many_blocked_threads_share_the_answers(void **state)
{
	double first_half_ns = 0;

	(void)state;
	build(100, 100, always);
	run(2000);
	assert_near(machine.blocked_ns, 100, 0.001);
	for (uint32_t id = 1; id <= 50; id++)
		first_half_ns += machine.thread_ns[id];
	assert_near(first_half_ns, 50, 2);
	// More than it keeps track of.
	build(3000, 3000, always);
	run(600);
	assert_near(machine.blocked_ns, 3000, 0.001);
}

static void a_thread_that_no_run_queue_counts_is_still_found(void **state)
{
	(void)state;
	build(100, 1, always);
	machine.ops.counts_only_io = true;
	run(20);
	assert_near(machine.thread_ns[1], 1, 0.001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_quiet_machine_costs_little_whatever_its_size),
		cmocka_unit_test(no_rhythm_and_no_change_of_rate_biases_it),
		cmocka_unit_test(among_thousands_the_count_is_right_before_the_name_is),
		cmocka_unit_test(a_thread_that_was_sampled_is_found_at_once),
		cmocka_unit_test(a_new_thread_is_found_at_once_wherever_the_sweep_was),
		cmocka_unit_test(many_blocked_threads_share_the_answers),
		cmocka_unit_test(a_thread_that_no_run_queue_counts_is_still_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

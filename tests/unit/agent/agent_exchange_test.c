// SPDX-License-Identifier: GPL-3.0-or-later
// An agent's side of a session, given messages that are cut, misplaced or full of noise.
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "domu-agent/session/exchange.h"

#include <cmocka.h>

struct sample {
	struct xenprof_question question;
	struct xenprof_capture capture;
	uint64_t words[96];
};

static struct xp_live_kernel *kernel;
static struct xp_exchange *exchange;

static int set_up(void **state)
{
	kernel = xp_live_kernel_new();
	XP_AUTO(xp_error) error = xp_exchange_new(kernel, NULL, XP_BY_XEN, &exchange);

	(void)state;
	if (error)
		print_message("skipping, as an agent needs root: %s\n", error->message);
	else
		xp_exchange_prepare(exchange);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	xp_exchange_drop(&exchange);
	xp_live_kernel_drop(&kernel);
	return 0;
}

static bool accepts(uint32_t type, const void *body, size_t size)
{
	__attribute__((cleanup(xp_wire_clear))) struct xp_wire in = { 0 };
	size_t used;

	xp_wire_put(&in, type, body, size, NULL, 0);
	XP_AUTO(xp_error)
	error = xp_exchange_run(exchange, xp_wire_data(&in), xp_wire_size(&in), &used);

	assert_int_equal(used, xp_wire_size(&in));
	assert_true(!error || (error->code == XP_ERR_MALFORMED && error->remedy));
	return !error;
}

static size_t take_answers(void)
{
	struct xp_message message;
	size_t count = 0;

	do {
		assert_null(xp_wire_take(&exchange->out, XENPROF_MAX_ANSWER_BYTES, &message));
		count += message.type == XENPROF_MSG_ANSWER;
	} while (message.body);
	return count;
}

static void only_whole_messages_in_order_are_accepted(void **state)
{
	struct xenprof_start start = { .nr_events = XENPROF_MAX_EVENTS + 1 };
	struct sample sample = { .capture.segments[XENPROF_SEGMENT_USER].size =
		                         sizeof(sample.words) };

	(void)state;
	if (!exchange)
		skip();
	assert_false(accepts(XENPROF_MSG_SAMPLE, &sample, sizeof(sample)));
	assert_false(accepts(XENPROF_MSG_START, &start, sizeof(start)));
	start.nr_events = 1;
	assert_false(accepts(XENPROF_MSG_START, &start, sizeof(start) - 1));
	assert_true(accepts(XENPROF_MSG_START, &start, sizeof(start)));
	assert_true(accepts(60, &start, 3));
	for (size_t size = 0; size <= sizeof(sample); size++)
		assert_int_equal(accepts(XENPROF_MSG_SAMPLE, &sample, size),
		                 size == sizeof(sample.question) || size == sizeof(sample));
	assert_int_equal(take_answers(), 2);
}

static void noise_in_a_capture_still_gets_its_answer(void **state)
{
	const uint64_t user = 0x7ffc00000000, system = 0xffffc90000000000;
	unsigned int seed = 5;

	(void)state;
	if (!exchange)
		skip();
	assert_true(accepts(XENPROF_MSG_START,
	                    &(struct xenprof_start){ .stacks = 1, .nr_events = 1 },
	                    sizeof(struct xenprof_start)));
	assert_true(accepts(XENPROF_MSG_TIME, &(uint64_t){ xp_guest_now() }, sizeof(uint64_t)));
	for (int round = 0; round < 2000; round++) {
		const uint64_t bases[] = {
			0, user, system, (uintptr_t)accepts, 0xffffffff81200000, -512
		};
		struct sample sample = {
			.question = { .time_ns = round % 9 ? xp_guest_now() : UINT64_MAX - round,
			              .vcpu = round % 3,
			              .layer = round % 3 },
			.capture = { .flags = round % 4,
			             .context = { .pid = getpid(), .tid = getpid() },
			             .segments = { { system, 256, 0 },
			                           { system + 512, 256, 0 },
			                           { user, 256, 1 } } },
		};

		for (size_t i = 0; i < XP_COUNT(sample.words); i++)
			sample.capture.regs[i % XENPROF_NR_REGS] = sample.words[i] =
				bases[rand_r(&seed) % XP_COUNT(bases)] + rand_r(&seed) % 600;
		assert_true(accepts(XENPROF_MSG_SAMPLE, &sample, sizeof(sample)));
		assert_int_equal(take_answers(), 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(only_whole_messages_in_order_are_accepted, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(noise_in_a_capture_still_gets_its_answer, set_up,
		                                tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

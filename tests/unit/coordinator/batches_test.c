// SPDX-License-Identifier: GPL-3.0-or-later
// Questions through the memory that a worker shares: whole and in order, also when it is full.
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "coordinator/peers/transport.h"
#include "coordinator/passive/worker_link.h"
#include "tests/unit/support/images.h"

#define MAX_STACK_BYTES 60000

static struct xp_transport transport;
static struct xp_worker_link link_of_worker;
static pthread_t worker;
static uint64_t sent_id, answered_id, handled_id, nr_batched;

/** In the worker's thread. It leaves at the first question that is not as it was sent. */
static bool handle(void *context, const struct xp_message *message)
{
	const struct xenprof_question *question = message->body;
	const uint8_t *capture = (const uint8_t *)(question + 1);

	(void)context;
	if (message->type != XENPROF_MSG_SAMPLE || question->id != ++handled_id ||
	    message->size != sizeof(*question) + question->ip)
		return false;
	for (size_t i = offsetof(struct xenprof_capture, flags); i < question->ip; i += 61)
		if (capture[i] != (uint8_t)question->id)
			return false;
	nr_batched += question->time_ns <= link_of_worker.latest_ns;
	xp_wire_put(&link_of_worker.replies, XENPROF_MSG_ANSWER,
	            &(struct xenprof_answer){ .id = question->id }, sizeof(struct xenprof_answer),
	            NULL, 0);
	return true;
}

static void *work(void *context)
{
	xp_worker_link_run(&link_of_worker, handle, context);
	xp_close(&link_of_worker.socket);
	return NULL;
}

static int start_worker(void **state)
{
	int ends[2];

	(void)state;
	sent_id = answered_id = handled_id = nr_batched = 0;
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
		return -1;
	transport = (struct xp_transport){ .channel.fd = ends[0], .may_open_batches = true };
	link_of_worker = (struct xp_worker_link){ .socket = ends[1] };
	return pthread_create(&worker, NULL, work, NULL);
}

static int end_worker(void **state)
{
	(void)state;
	xp_transport_close(&transport);
	return pthread_join(worker, NULL);
}

static void ask(uint32_t stack_bytes)
{
	const uint32_t size = sizeof(struct xenprof_capture) + stack_bytes / 8 * 8;
	XP_AUTO_FREE struct xenprof_capture *capture = memset(xp_alloc(1, size), ++sent_id, size);

	capture->size = size;
	xp_transport_send_question(
		&transport,
		&(struct xenprof_question){ .id = sent_id, .time_ns = sent_id, .ip = size },
		capture);
}

static void await_answers(uint64_t last_id)
{
	while (answered_id < last_id) {
		struct xp_message message;

		transport.is_urgent = true;
		xp_transport_flush(&transport);
		poll(&(struct pollfd){ .fd = transport.channel.fd, .events = POLLIN }, 1, 1);
		assert_true(xp_transport_receive(&transport) >= 0);
		while (!xp_wire_take(&transport.in, XENPROF_MAX_ANSWER_BYTES, &message) &&
		       message.body) {
			answered_id = ((const struct xenprof_answer *)message.body)->id;
			xp_batches_answered(&transport.batches, answered_id);
		}
	}
}

static void questions_arrive_whole_and_in_order_however_many_wait(void **state)
{
	(void)state;
	srandom(3);
	for (int round = 0; round < 60; round++) {
		// Some rounds are more than the memory holds.
		for (int count = round % 20 == 10 ? 700 : random() % 30; count; count--)
			ask(random() % MAX_STACK_BYTES);
		await_answers(sent_id - (round % 2 ? 0 : XP_MIN(sent_id, 5)));
	}
	await_answers(sent_id);
	assert_in_range(nr_batched, sent_id / 2, sent_id - 100);
	assert_int_equal(xp_transport_backlog(&transport), 0);
}

static void a_worker_sleeps_until_its_questions_are_urgent(void **state)
{
	(void)state;
	for (int i = 0; i < 500; i++)
		ask(3000);
	xp_transport_flush(&transport);
	assert_int_equal(
		poll(&(struct pollfd){ .fd = transport.channel.fd, .events = POLLIN }, 1, 50), 0);
	await_answers(sent_id);
	assert_int_equal(nr_batched, sent_id);
}

static bool is_resident(size_t offset)
{
	unsigned char flags;

	assert_int_equal(mincore(transport.batches.bytes + offset, 1, &flags), 0);
	return flags & 1;
}

static void the_memory_of_a_burst_is_given_back(void **state)
{
	(void)state;
	for (int i = 0; i < 40; i++)
		ask(MAX_STACK_BYTES);
	await_answers(sent_id);
	assert_true(is_resident(1 << 20));
	for (int tick = 0; tick < 20; tick++) {
		ask(3000);
		xp_batches_tick(&transport.batches);
		await_answers(sent_id);
	}
	assert_true(is_resident(0));
	assert_false(is_resident(1 << 20));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start_worker, end_worker)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(questions_arrive_whole_and_in_order_however_many_wait),
		TEST(a_worker_sleeps_until_its_questions_are_urgent),
		TEST(the_memory_of_a_burst_is_given_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

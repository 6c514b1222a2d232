// SPDX-License-Identifier: GPL-3.0-or-later
// Questions through a guest's ring: whole and in order however full it is, with few notifications.
#include "coordinator/peers/transport.h"
#include "tests/unit/support/fake_host.h"
#include "tests/unit/support/local_channel.h"

#define RING_PAGES 4
#define SIDE_BYTES ((size_t)(1 + RING_PAGES) * XP_CHANNEL_PAGE_BYTES)
#define MAX_STACK_BYTES 20000 // more than the ring holds

static struct xp_shared_side dom0, guest;
static struct xp_transport transport;
static struct xp_wire received;
static uint64_t sent_id, received_id;

static void begin_side(struct xp_shared_side *side, void *own, void *peers)
{
	*side = (struct xp_shared_side){ .header = own,
		                         .copy = xp_test_copy_from_peer,
		                         .copier = peers };
	side->header->ring_pages = RING_PAGES;
	xp_stream_begin(side, 1);
}

static int connect_sides(void **state)
{
	static const struct xp_host host;
	char *pages = xp_alloc(2, SIDE_BYTES);

	begin_side(&dom0, pages, pages + SIDE_BYTES);
	begin_side(&guest, pages + SIDE_BYTES, pages);
	transport = (struct xp_transport){ .channel = { .fd = -1, .side = &dom0, .host = &host } };
	sent_id = received_id = xp_fake.notifications = 0;
	*state = pages;
	return !(xp_stream_connect(&dom0) && xp_stream_connect(&guest));
}

static int free_sides(void **state)
{
	xp_wire_clear(&transport.out);
	xp_wire_clear(&received);
	free(*state);
	return 0;
}

/** Every byte of the capture, but its size, is the question's id. */
static void ask(uint32_t capture_size)
{
	XP_AUTO_FREE struct xenprof_capture *capture =
		capture_size ? xp_alloc(1, capture_size) : NULL;
	const struct xenprof_question question = { .id = ++sent_id, .ip = capture_size };

	if (capture) {
		memset(capture, (uint8_t)question.id, capture_size);
		capture->size = capture_size;
	}
	xp_transport_send_question(&transport, &question, capture);
}

static void read_as_guest(size_t size)
{
	struct xp_message message;

	xp_wire_commit(&received,
	               xp_stream_read(&guest, -1, xp_wire_reserve(&received, size), size));
	while (!xp_wire_take(&received, XENPROF_MAX_QUESTION_BYTES, &message) && message.body) {
		const struct xenprof_question *question = message.body;
		const uint8_t *capture = (const uint8_t *)(question + 1);

		assert_int_equal(question->id, ++received_id);
		assert_int_equal(message.size, sizeof(*question) + question->ip);
		for (size_t i = offsetof(struct xenprof_capture, flags); i < question->ip; i += 61)
			assert_int_equal(capture[i], (uint8_t)question->id);
	}
}

static void questions_arrive_whole_in_any_interleaving(void **state)
{
	unsigned int queued = 0;

	(void)state;
	srandom(5);
	for (int step = 0; step < 20000; step++) {
		const int choice = random() % 10;

		if (choice < 2) {
			ask(choice ? sizeof(struct xenprof_capture) +
			                     random() % MAX_STACK_BYTES / 8 * 8
			           : 0);
			queued += !!xp_transport_unsent(&transport);
		} else if (choice < 6) {
			xp_transport_flush(&transport);
		} else {
			read_as_guest(1 + random() % 12000);
		}
	}
	for (int i = 0; i < 1000 && received_id < sent_id; i++) {
		xp_transport_flush(&transport);
		read_as_guest(SIDE_BYTES);
	}
	assert_int_equal(received_id, sent_id);
	// Both the direct way and the queue were tried.
	assert_in_range(queued, sent_id / 10, sent_id * 9 / 10);
}

static void a_guest_is_woken_only_when_that_is_urgent_or_its_ring_is_full(void **state)
{
	(void)state;
	ask(1024);
	assert_null(transport.out.bytes.items);
	xp_transport_flush(&transport);
	assert_int_equal(xp_fake.notifications, 0);
	transport.is_urgent = true;
	xp_transport_flush(&transport);
	xp_transport_flush(&transport);
	assert_int_equal(xp_fake.notifications, 1);
	ask(MAX_STACK_BYTES);
	xp_transport_flush(&transport);
	xp_transport_flush(&transport);
	assert_int_equal(xp_fake.notifications, 2);
}

static unsigned int notifications_for_a_tick_after(uint64_t ms)
{
	xp_fake.now_ns += ms * XP_NS_PER_MS;
	xp_fake.notifications = 0;
	ask(1024);
	transport.is_due = true;
	xp_transport_flush(&transport);
	read_as_guest(SIDE_BYTES);
	return xp_fake.notifications;
}

static void a_tick_wakes_a_guest_unless_that_is_about_to_read_by_itself(void **state)
{
	(void)state;
	assert_int_equal(notifications_for_a_tick_after(100000), 1);
	for (int tick = 0; tick < 4; tick++)
		assert_int_equal(notifications_for_a_tick_after(1010), 0);
	// It may have read just before.
	assert_int_equal(notifications_for_a_tick_after(1010), 1);
	assert_int_equal(notifications_for_a_tick_after(400), 1);
	assert_int_equal(notifications_for_a_tick_after(1000), 0);
	assert_int_equal(notifications_for_a_tick_after(30000), 1);
}

struct sample {
	struct xenprof_question question;
	struct xenprof_capture capture;
	uint64_t stack[MAX_STACK_BYTES / 8];
};

/** Send the last @words of one of some threads' stacks, after a few of its words have changed. */
static void ask_about_thread(struct sample *out, size_t thread, size_t words)
{
	static uint64_t stacks[2 * XENPROF_NR_WINDOWS][XP_COUNT(out->stack)];
	uint64_t *stack = stacks[thread] + XP_COUNT(out->stack) - words;

	for (int i = 0; words && i < 4; i++)
		stack[random() % words] = random();
	*out = (struct sample){
		.question.id = ++sent_id,
		.capture = { .size = sizeof(out->capture) + 8 * words,
		             .segments[XENPROF_SEGMENT_USER] = { .address = (uintptr_t)stack,
		                                                 .size = 8 * words } },
	};
	memcpy(out->stack, stack, 8 * words);
	xp_transport_send_question(&transport, &out->question, &out->capture);
}

static struct xp_message next_message(void)
{
	struct xp_message message = { 0 };

	while (!message.body) {
		xp_transport_flush(&transport);
		xp_wire_commit(&received,
		               xp_stream_read(&guest, -1, xp_wire_reserve(&received, SIDE_BYTES),
		                              SIDE_BYTES));
		assert_null(xp_wire_take(&received, XENPROF_MAX_QUESTION_BYTES, &message));
	}
	return message;
}

static void changes_give_each_stack_back_from_fewer_bytes(void **state)
{
	XP_AUTO_FREE struct xp_stack_windows *ours = transport.windows = xp_stack_windows_new();
	XP_AUTO_FREE struct xp_stack_windows *theirs = xp_stack_windows_new();
	static struct sample sample;
	size_t whole = 0;

	(void)state;
	srandom(7);
	for (int round = 0; round < 3000; round++) {
		// Now and then there are more threads than windows.
		ask_about_thread(&sample, random() % (round % 100 ? 4 : 2 * XENPROF_NR_WINDOWS),
		                 random() % XP_COUNT(sample.stack));
		struct xp_message message = next_message();

		if (message.type == XENPROF_MSG_CHANGES)
			assert_true(xp_stack_changes_apply(theirs, &message));
		assert_int_equal(message.type, XENPROF_MSG_SAMPLE);
		assert_int_equal(message.size, sizeof(sample.question) + sample.capture.size);
		assert_true(!memcmp(message.body, &sample, message.size));
		whole += message.size;
	}
	assert_in_range(dom0.prod, 1, whole / 4);
}

static void spoilt_changes_are_refused_or_stay_in_bounds(void **state)
{
	XP_AUTO_FREE struct xp_stack_windows *ours = transport.windows = xp_stack_windows_new();
	XP_AUTO_FREE struct xp_stack_windows *theirs = xp_stack_windows_new();
	static struct sample sample;
	unsigned int refused = 0;

	(void)state;
	srandom(8);
	for (int round = 0; round < 1000; round++) {
		ask_about_thread(&sample, 0, 256 + random() % 2000);
		struct xp_message message = next_message();

		message.size -= round % 4 ? 0 : random() % message.size;
		XP_AUTO_FREE uint8_t *copy =
			memcpy(xp_alloc(message.size, 1), message.body, message.size);

		copy[random() % XP_MIN(message.size, sizeof(struct xenprof_changes))] ^=
			1 << random() % 8;
		message.body = copy;
		refused += !xp_stack_changes_apply(theirs, &message);
		assert_in_range(message.size, 1, XENPROF_MAX_QUESTION_BYTES);
	}
	assert_in_range(refused, 300, 900);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, connect_sides, free_sides)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(questions_arrive_whole_in_any_interleaving),
		TEST(changes_give_each_stack_back_from_fewer_bytes),
		TEST(spoilt_changes_are_refused_or_stay_in_bounds),
		TEST(a_tick_wakes_a_guest_unless_that_is_about_to_read_by_itself),
		TEST(a_guest_is_woken_only_when_that_is_urgent_or_its_ring_is_full),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

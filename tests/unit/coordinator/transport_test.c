// SPDX-License-Identifier: GPL-3.0-or-later
// Questions through a guest's ring: whole and in order however full it is, with few notifications.
#include "coordinator/naming/transport.h"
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

#define TEST(name) cmocka_unit_test_setup_teardown(name, connect_sides, free_sides)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(questions_arrive_whole_in_any_interleaving),
		TEST(a_tick_wakes_a_guest_unless_that_is_about_to_read_by_itself),
		TEST(a_guest_is_woken_only_when_that_is_urgent_or_its_ring_is_full),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

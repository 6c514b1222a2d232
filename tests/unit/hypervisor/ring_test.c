// SPDX-License-Identifier: GPL-3.0-or-later
// The sampler's rings: Xen's own code writes them, and the coordinator's drains them.
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "coordinator/sources/ring.h"
#include "hypervisor-patch/common/ring.c" // NOLINT(bugprone-suspicious-include)
#include "tests/unit/support/images.h"

#define PAGES 4
#define BYTES (PAGES * PAGE_SIZE)

/** One ring's memory. Xen sees single pages between guards, and dom0 all of them twice in a row. */
struct memory {
	void *pages[PAGES];
	char *scattered, *whole;
};

struct rig {
	struct xenprof_ring_header header;
	struct memory sample_memory, capture_memory;
	struct ring samples, captures;
	struct xp_ring reader;
	uint64_t written, drained, with_capture;
	bool is_finished;
};

static void map_at(char *address, size_t size, int fd, off_t offset)
{
	assert_ptr_equal(
		mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, offset),
		address);
}

static struct ring make_ring(struct memory *memory, const uint32_t *cons)
{
	XP_AUTO_CLOSE int fd = memfd_create("ring", 0);
	struct ring ring = xenprof_new_ring(memory->pages, PAGES);

	assert_int_equal(ftruncate(fd, BYTES), 0);
	memory->scattered = mmap(NULL, 5 * BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memory->whole = memory->scattered + 3 * BYTES;
	for (int i = 0; i < PAGES; i++) {
		memory->pages[i] = memory->scattered + (2 * (PAGES - i) - 1) * PAGE_SIZE;
		map_at(memory->pages[i], PAGE_SIZE, fd, i * PAGE_SIZE);
	}
	map_at(memory->whole, BYTES, fd, 0);
	map_at(memory->whole + BYTES, BYTES, fd, 0);
	ring.cons = cons;
	ring.prod = *cons;
	return ring;
}

// The indexes start just short of their wrap.
static int set_up(void **state)
{
	struct rig *rig = *state = xp_alloc(1, sizeof(*rig));
	struct xenprof_ring_header *header = &rig->header;

	header->sample_prod = header->sample_cons = -3 * BYTES + 8;
	header->capture_prod = header->capture_cons = -BYTES - 8;
	rig->samples = make_ring(&rig->sample_memory, &header->sample_cons);
	rig->captures = make_ring(&rig->capture_memory, &header->capture_cons);
	rig->reader = (struct xp_ring){ .header = header,
		                        .samples = rig->sample_memory.whole,
		                        .captures = rig->capture_memory.whole,
		                        .sample_bytes = BYTES,
		                        .capture_bytes = BYTES };
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	munmap(rig->sample_memory.scattered, 5 * BYTES);
	munmap(rig->capture_memory.scattered, 5 * BYTES);
	free(rig);
	return 0;
}

/** Write @head and then @extra bytes that count up from @seed, if there is room. */
static bool put(struct ring *ring, uint32_t *prod, const void *head, size_t size, size_t extra,
                uint8_t seed)
{
	uint8_t bytes[BYTES];

	if (!ring_has_room(ring, size + extra))
		return false;
	for (size_t i = 0; i < extra; i++)
		bytes[i] = seed + i;
	ring_write(ring, size, bytes, extra);
	ring_write(ring, 0, head, size);
	ring_commit(ring, prod, size + extra);
	return true;
}

static bool put_sample(struct rig *rig, size_t stack_bytes, uint32_t capture)
{
	const struct xenprof_sample sample = { .time_ns = rig->written,
		                               .xen_stack_bytes = stack_bytes,
		                               .capture = capture };
	const bool fits = put(&rig->samples, &rig->header.sample_prod, &sample, sizeof(sample),
	                      stack_bytes, rig->written);

	rig->written += fits;
	return fits;
}

static bool put_capture(struct rig *rig, uint32_t id, size_t stack_bytes)
{
	const struct xenprof_capture capture = { .id = id, .size = sizeof(capture) + stack_bytes };
	const bool fits = put(&rig->captures, &rig->header.capture_prod, &capture, sizeof(capture),
	                      stack_bytes, id);

	__atomic_store_n(&rig->header.captures_done, id, __ATOMIC_RELEASE);
	return fits;
}

static void assert_counts_up(const void *bytes, size_t size, uint8_t seed)
{
	for (size_t i = 0; i < size; i++)
		if (((const uint8_t *)bytes)[i] != (uint8_t)(seed + i))
			fail_msg("byte %zu of %zu is wrong", i, size);
}

static void check_sample(void *context, uint32_t cpu, const struct xenprof_sample *sample,
                         const struct xenprof_capture *capture)
{
	struct rig *rig = context;

	(void)cpu;
	assert_int_equal(sample->time_ns, rig->drained);
	assert_counts_up(sample + 1, sample->xen_stack_bytes, rig->drained++);
	if (!capture)
		return;
	assert_int_equal(capture->id, sample->capture);
	assert_counts_up(capture + 1, capture->size - sizeof(*capture), capture->id);
	rig->with_capture++;
}

static void drain(struct rig *rig)
{
	xp_test_succeeds(xp_ring_drain(&rig->reader, check_sample, rig));
}

static void records_of_any_size_arrive_whole_and_in_order(void **state)
{
	struct rig *rig = *state;
	uint64_t captured = 0, refused = 0;

	srandom(1);
	for (uint32_t id = 1; id < 20000; id++) {
		const bool fits = put_sample(rig, random() % 700 * 8, id);

		captured += fits && put_capture(rig, id, random() % 700 * 8);
		refused += !fits;
		if (random() % 5 == 0)
			drain(rig);
	}
	drain(rig);
	assert_in_range(refused, 1000, 10000);
	assert_in_range(captured, 1000, rig->written - 1);
	assert_int_equal(rig->drained, rig->written);
	assert_int_equal(rig->with_capture, captured);
}

static void a_full_ring_refuses_and_overwrites_nothing(void **state)
{
	struct rig *rig = *state;

	while (put_sample(rig, 64 - sizeof(struct xenprof_sample), 0))
		;
	assert_int_equal(rig->written, BYTES / 64);
	assert_int_equal(xenprof_ring_room(&rig->samples), 0);
	drain(rig);
	assert_int_equal(rig->drained, BYTES / 64);
	assert_int_equal(xenprof_ring_room(&rig->samples), BYTES);
}

static void a_sample_waits_for_its_capture(void **state)
{
	struct rig *rig = *state;

	assert_true(put_sample(rig, 0, 0) && put_sample(rig, 0, 1) && put_sample(rig, 0, 1));
	drain(rig);
	assert_int_equal(rig->drained, 1);
	assert_true(put_capture(rig, 1, 64));
	drain(rig);
	assert_int_equal(rig->with_capture, 2);
}

// A stray write would land on a guard page.
static void no_index_from_dom0_leads_xen_out_of_the_ring(void **state)
{
	struct rig *rig = *state;

	srandom(2);
	for (int i = 0; i < 20000; i++) {
		const uint32_t used = i % 2 ? random() * 2 : random() % (3 * BYTES) - BYTES;

		rig->header.sample_cons = rig->samples.prod - used;
		rig->header.sample_prod = random();
		assert_int_equal(xenprof_ring_room(&rig->samples), used < BYTES ? BYTES - used : 0);
		put_sample(rig, random() % 2000 * 8, 0);
	}
	assert_in_range(rig->written, 1000, 10000);
}

static void dom0_is_woken_once_for_each_quarter_that_it_lets_fill(void **state)
{
	struct rig *rig = *state;

	for (int round = 0; round < 3; round++) {
		for (int i = 1; put_sample(rig, 64 - sizeof(struct xenprof_sample), 0); i++)
			assert_int_equal(xenprof_ring_needs_draining(&rig->samples),
			                 i == BYTES / 4 / 64);
		drain(rig);
	}
}

static void a_hurried_ring_wakes_dom0_at_the_second_tick_unless_it_is_drained(void **state)
{
	struct rig *rig = *state;

	for (int round = 0; round < 6; round++) {
		const bool is_drained = round % 2;

		assert_true(put_sample(rig, 0, 0));
		xenprof_ring_hurry(&rig->samples);
		if (is_drained)
			drain(rig);
		for (int tick = 1; tick <= 4; tick++) {
			assert_true(put_sample(rig, 0, 0));
			// More that is urgent does not put it off.
			if (!is_drained)
				xenprof_ring_hurry(&rig->samples);
			xenprof_ring_tick(&rig->samples);
			assert_int_equal(xenprof_ring_needs_draining(&rig->samples),
			                 !is_drained && tick == 2);
		}
		drain(rig);
	}
}

static void *produce(void *context)
{
	struct rig *rig = context;

	for (uint32_t id = 1; id <= 2000; id++) {
		while (!put_sample(rig, id % 37 * 8, id))
			usleep(1);
		put_capture(rig, id, id % 11 * 8);
	}
	__atomic_store_n(&rig->is_finished, true, __ATOMIC_RELEASE);
	return NULL;
}

static void draining_may_race_with_writing(void **state)
{
	struct rig *rig = *state;
	pthread_t producer;

	assert_int_equal(pthread_create(&producer, NULL, produce, rig), 0);
	for (; !__atomic_load_n(&rig->is_finished, __ATOMIC_ACQUIRE); sched_yield())
		drain(rig);
	pthread_join(producer, NULL);
	drain(rig);
	assert_int_equal(rig->drained, 2000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(records_of_any_size_arrive_whole_and_in_order),
		TEST(a_full_ring_refuses_and_overwrites_nothing),
		TEST(a_sample_waits_for_its_capture),
		TEST(no_index_from_dom0_leads_xen_out_of_the_ring),
		TEST(dom0_is_woken_once_for_each_quarter_that_it_lets_fill),
		TEST(a_hurried_ring_wakes_dom0_at_the_second_tick_unless_it_is_drained),
		TEST(draining_may_race_with_writing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

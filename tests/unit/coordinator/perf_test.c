// SPDX-License-Identifier: GPL-3.0-or-later
// perf's rings and samples, from records that are built here as Linux lays them out.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "coordinator/perf/samples.h"
#include "domu-agent/processes/sideband.h"
#include "lib/arch/registry.h"

#define SEED 19
#define ROUNDS 2000
#define RING_BYTES 65536
#define ROOM_BYTES 512
#define MAX_CALLERS 20

struct record {
	struct perf_event_header header;
	uint64_t words[256];
};

static uint64_t *add(struct record *record, uint64_t word)
{
	uint64_t *at = &record->words[record->header.size / sizeof(word) - 1];

	*at = word;
	record->header.size += sizeof(word);
	return at;
}

/** Of thread 8 of process 7. Each register holds 1000, and each word of the stack its index. */
static struct record sample_of(uint64_t time, unsigned int callers, unsigned int copied_words)
{
	struct record record = { .header = { .type = PERF_RECORD_SAMPLE,
		                             .misc = callers ? PERF_RECORD_MISC_KERNEL
		                                             : PERF_RECORD_MISC_USER,
		                             .size = sizeof(record.header) } };

	add(&record, 0x5000);
	add(&record, 8ULL << 32 | 7);
	add(&record, time);
	add(&record, callers ? callers + 1 : 0);
	for (unsigned int i = 0; callers && i <= callers; i++)
		add(&record, i ? 0x5000 + i - 1 : (uint64_t)PERF_CONTEXT_KERNEL);
	add(&record, PERF_SAMPLE_REGS_ABI_64);
	for (int i = __builtin_popcountll(xp_host_arch->perf_regs_mask); i; i--)
		add(&record, 1000);
	add(&record, ROOM_BYTES);
	for (unsigned int i = 0; i < ROOM_BYTES / 8; i++)
		add(&record, i);
	add(&record, copied_words * 8ULL);
	return record;
}

static struct perf_event_attr event_with_stacks(void)
{
	struct perf_event_attr event = { 0 };

	xp_perf_sample_request(&event, ROOM_BYTES);
	event.sample_max_stack = MAX_CALLERS;
	return event;
}

static void a_sample_keeps_its_callers_and_only_the_copied_stack(void **state)
{
	const struct perf_event_attr event = event_with_stacks();
	XP_AUTO_FREE struct xp_perf_sample *out = xp_alloc(1, sizeof(*out));
	const struct xenprof_segment *segments = out->capture.segments;

	(void)state;
	for (unsigned int callers = 0; callers <= MAX_CALLERS; callers++) {
		for (unsigned int words = 0; words <= ROOM_BYTES / 8; words++) {
			const struct record record = sample_of(5, callers, words);

			assert_true(xp_perf_sample_parse(&event, &record.header, out));
			assert_int_equal(out->sample.layer,
			                 callers ? XENPROF_LAYER_KERNEL : XENPROF_LAYER_USER);
			assert_int_equal(out->capture.context.tid, 8);
			assert_int_equal(out->capture.size,
			                 sizeof(out->capture) + 8ULL * (callers + words));
			assert_int_equal(segments[XENPROF_SEGMENT_USER].address, 1000);
			assert_int_equal(segments[XENPROF_SEGMENT_USER].flags,
			                 words == ROOM_BYTES / 8);
			assert_int_equal(segments[XENPROF_SEGMENT_KERNEL].flags,
			                 callers == MAX_CALLERS);
			for (unsigned int i = 0; i < callers + words; i++)
				assert_int_equal(out->segments[i],
				                 i < callers ? 0x5000 + i : i - callers);
		}
	}
}

static void a_damaged_sample_is_never_read_past_its_end(void **state)
{
	const struct perf_event_attr event = event_with_stacks();
	XP_AUTO_FREE struct xp_perf_sample *out = xp_alloc(1, sizeof(*out));
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

	(void)state;
	for (int i = 0; i < ROUNDS; i++) {
		struct record record = sample_of(5, i % 3, 4);
		const bool is_cut = i % 2;
		const int words = record.header.size / 8 - 1;

		if (is_cut)
			record.header.size = 8 * g_rand_int_range(random, 1, words + 1);
		else
			record.words[g_rand_int_range(random, 0, words)] =
				UINT64_MAX >> g_rand_int_range(random, 0, 64);
		g_autofree struct perf_event_header *exact = g_memdup2(&record, record.header.size);

		if (!xp_perf_sample_parse(&event, exact, out))
			continue;
		assert_false(is_cut);
		assert_in_range(out->capture.size, sizeof(out->capture),
		                sizeof(out->capture) + exact->size);
	}
}

static void check_next(void *context, const struct perf_event_header *header)
{
	uint64_t *next = context;
	const struct record expected = sample_of(*next, *next % MAX_CALLERS, 1);

	assert_memory_equal(header, &expected, expected.header.size);
	++*next;
}

static void records_come_whole_and_in_order_across_the_rings_end(void **state)
{
	XP_AUTO_FREE char *memory = xp_alloc(1, getpagesize() + RING_BYTES);
	struct xp_perf_ring ring = { .page = (void *)memory,
		                     .size = RING_BYTES,
		                     .has_addresses = true };
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	uint64_t next = 1;

	(void)state;
	for (uint64_t time = 1; time < ROUNDS; time++) {
		const struct record record = sample_of(time, time % MAX_CALLERS, 1);
		const uint64_t until = time - g_rand_int_range(random, 0, XP_MIN(time, 9));
		const uint64_t before = next;

		for (size_t i = 0; i < record.header.size; i++)
			memory[getpagesize() + ring.page->data_head++ % RING_BYTES] =
				((const char *)&record)[i];
		assert_true(xp_perf_ring_drain(&ring, until, check_next, &next));
		assert_int_equal(next, XP_MAX(before, until + 1));
	}
}

static void fed_records_are_applied_by_time_and_checked(void **state)
{
	XP_AUTO(xp_sideband) sideband = xp_sideband_new_fed();
	struct {
		struct xenprof_records head;
		struct {
			struct perf_event_header header;
			uint32_t pid, tid;
			char name[8];
			struct xp_perf_stamp stamp;
		} names[2];
	} message = { .head.until_ns = 30 };

	(void)state;
	for (size_t i = 0; i < XP_COUNT(message.names); i++) {
		message.names[i].header =
			(struct perf_event_header){ .type = PERF_RECORD_COMM,
			                            .size = sizeof(message.names[i]) };
		message.names[i].pid = message.names[i].tid = 7;
		message.names[i].stamp.time = i ? 10 : 20;
		g_strlcpy(message.names[i].name, i ? "earlier" : "later",
		          sizeof(message.names[i].name));
	}
	assert_true(xp_sideband_feed(sideband, &message.head, sizeof(message.names)));
	assert_string_equal(xp_tasks_find(&sideband->tasks, 7, 7, xp_time_exactly(15))->name,
	                    "earlier");
	assert_string_equal(xp_tasks_newest(&sideband->tasks, 7)->name, "later");

	assert_false(xp_sideband_feed(sideband, &message.head, sizeof(message.names) - 8));
	memset(message.names[0].name, 'x', sizeof(message.names[0].name));
	assert_false(xp_sideband_feed(sideband, &message.head, sizeof(message.names)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_keeps_its_callers_and_only_the_copied_stack),
		cmocka_unit_test(a_damaged_sample_is_never_read_past_its_end),
		cmocka_unit_test(records_come_whole_and_in_order_across_the_rings_end),
		cmocka_unit_test(fed_records_are_applied_by_time_and_checked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

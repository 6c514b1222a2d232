// SPDX-License-Identifier: GPL-3.0-or-later
// A guest's memory, on made-up page tables: what is cached, and what is read ahead.
#include <string.h>

#include "lib/guest/memory.h"
#include "tests/unit/support/images.h"

#define ENTRIES 512
#define FRAMES 300
#define ROOT 1
#define LAST_TABLE 4
#define PRESENT 1
#define LARGE 0x80

static uint64_t ram[FRAMES][ENTRIES];
static size_t requests;

static void read_frames(void *context, const uint64_t *frames, size_t count, uint8_t *bytes)
{
	(void)context;
	requests++;
	for (size_t i = 0; i < count; i++)
		memcpy(bytes + i * XP_PAGE_BYTES, ram[frames[i]], XP_PAGE_BYTES);
}

static void map(uint64_t page, uint64_t frame)
{
	ram[LAST_TABLE][page] = frame ? frame * XP_PAGE_BYTES | PRESENT : 0;
}

/** No page is mapped yet. Each frame that is no table begins with its number. */
static struct xp_guest_memory *new_memory(void)
{
	struct xp_guest_memory *memory = xp_guest_memory_new(read_frames, NULL);

	memset(ram, 0, sizeof(ram));
	for (uint64_t frame = ROOT; frame < FRAMES; frame++)
		ram[frame][0] = frame < LAST_TABLE ? (frame + 1) * XP_PAGE_BYTES | PRESENT : frame;
	map(0, 0);
	xp_guest_memory_allow(memory, UINT64_MAX);
	return memory;
}

static uint64_t first_word(struct xp_guest_memory *memory, uint64_t page)
{
	uint64_t word;

	return xp_guest_read(memory, ROOT, page * XP_PAGE_BYTES, &word, sizeof(word)) ? word : 0;
}

static size_t count_requests(struct xp_guest_memory *memory)
{
	xp_guest_memory_refresh(memory);
	requests = 0;
	for (uint64_t page = 0; page < 12; page++)
		assert_int_equal(first_word(memory, page), 100 - page);
	return requests;
}

static void a_walk_that_is_repeated_takes_few_requests(void **state)
{
	XP_AUTO(xp_guest_memory) memory = new_memory();

	(void)state;
	for (uint64_t page = 0; page < 12; page++)
		map(page, 100 - page);
	assert_int_equal(count_requests(memory), 16);
	assert_int_equal(count_requests(memory), 16);
	xp_guest_memory_guess(memory);
	assert_int_equal(count_requests(memory), 2);
}

static void nothing_is_older_than_the_last_refresh(void **state)
{
	XP_AUTO(xp_guest_memory) memory = new_memory();

	(void)state;
	xp_guest_memory_guess(memory);
	srandom(1);
	for (int round = 0; round < 300; round++) {
		xp_guest_pages pages = { 0 };
		size_t listed = 0;

		for (int i = 0; i < 20; i++)
			map(random() % ENTRIES,
			    random() % 3 ? LAST_TABLE + 1 + random() % (FRAMES - LAST_TABLE - 1)
			                 : 0);
		xp_guest_memory_refresh(memory);
		for (int i = 0; i < round; i++) {
			const uint64_t page = random() % 8 ? i : random() % ENTRIES;

			assert_int_equal(first_word(memory, page),
			                 ram[LAST_TABLE][page] / XP_PAGE_BYTES);
		}
		xp_guest_list_pages(memory, ROOT, round * XP_PAGE_BYTES, 1 << 30, ENTRIES, &pages);
		for (uint64_t page = round; page < ENTRIES; page++)
			if (ram[LAST_TABLE][page])
				assert_true(listed < pages.count &&
				            pages.items[listed++].address == page * XP_PAGE_BYTES);
		assert_int_equal(pages.count, listed);
		free(pages.items);
	}
}

static void the_direct_map_takes_no_tables(void **state)
{
	XP_AUTO(xp_guest_memory) memory = new_memory();
	const uint64_t first = 1 << 20;

	(void)state;
	xp_guest_memory_set_direct_map(memory, ROOT, first * XP_PAGE_BYTES, 200UL * XP_PAGE_BYTES);
	requests = 0;
	assert_int_equal(first_word(memory, first + 199), 199);
	assert_int_equal(requests, 1);
	assert_int_equal(first_word(memory, first + 200), 0);
	assert_false(xp_guest_translate(memory, ROOT + 1, first * XP_PAGE_BYTES,
	                                &(struct xp_guest_page){ 0 }));
}

static uint64_t frame_after_refresh(struct xp_guest_memory *memory, uint64_t number)
{
	struct xp_guest_page page;

	xp_guest_memory_refresh(memory);
	if (!xp_guest_translate(memory, ROOT, number * XP_PAGE_BYTES + 8, &page))
		return 0;
	assert_int_equal(page.address, number * XP_PAGE_BYTES);
	return page.frame;
}

static void only_the_large_pages_of_one_range_last_and_not_for_ever(void **state)
{
	XP_AUTO(xp_guest_memory) memory = new_memory();
	uint64_t *table = ram[LAST_TABLE - 1];

	(void)state;
	xp_guest_memory_keep_large_pages(memory, ROOT, 0, 2UL * ENTRIES * XP_PAGE_BYTES);
	map(7, 100);
	table[1] = table[2] = 1024UL * XP_PAGE_BYTES | LARGE | PRESENT;
	assert_int_equal(frame_after_refresh(memory, 7), 100);
	assert_int_equal(frame_after_refresh(memory, 512 + 9), 1024 + 9);
	assert_int_equal(frame_after_refresh(memory, 1024), 1024);
	table[1] = table[2] = 0;
	map(7, 101);
	assert_int_equal(frame_after_refresh(memory, 512 + 3), 1024 + 3);
	assert_int_equal(frame_after_refresh(memory, 1024), 0);
	for (int i = 0; i < 256; i++)
		assert_int_equal(frame_after_refresh(memory, 7), 101);
	assert_int_equal(frame_after_refresh(memory, 512 + 3), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_walk_that_is_repeated_takes_few_requests),
		cmocka_unit_test(nothing_is_older_than_the_last_refresh),
		cmocka_unit_test(the_direct_map_takes_no_tables),
		cmocka_unit_test(only_the_large_pages_of_one_range_last_and_not_for_ever),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

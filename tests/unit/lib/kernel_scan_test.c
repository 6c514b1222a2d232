// SPDX-License-Identifier: GPL-3.0-or-later
// Scanning a guest's memory, for which this file stands in, through sound and hostile page tables.
#include <elf.h>
#include <string.h>

#include "lib/guest/kernel_scan.h"
#include "tests/unit/support/images.h"

#define KERNEL 0xffffffff80000000
#define KERNEL_PAGES (512 * 512)
#define NR_FRAMES 1024
#define TABLE(frame) ((uint64_t)(frame) << 12 | 3)
#define LARGE 0x80
#define NO_EXECUTE (1ULL << 63)

static uint64_t memory[NR_FRAMES][512];
static long mapped_now, mapped_ever;
static const struct xp_guest_space space = { .domid = 1, .root = 1 };

void *xenforeignmemory_map(xenforeignmemory_handle *handle, uint32_t domid, int protection,
                           size_t count, const xen_pfn_t frames[], int errors[])
{
	uint8_t *bytes = xp_alloc(count, XP_PAGE_BYTES);

	(void)handle;
	assert_true(domid == 1 && protection == 1);
	for (size_t i = 0; i < count; i++) {
		errors[i] = frames[i] >= NR_FRAMES;
		if (!errors[i])
			memcpy(bytes + i * XP_PAGE_BYTES, memory[frames[i]], XP_PAGE_BYTES);
	}
	mapped_now += count;
	mapped_ever += count;
	return bytes;
}

int xenforeignmemory_unmap(xenforeignmemory_handle *handle, void *bytes, size_t count)
{
	(void)handle;
	free(bytes);
	mapped_now -= count;
	return 0;
}

static void small_and_large_pages_give_up_the_fingerprint(void **state)
{
	const struct {
		Elf64_Nhdr header;
		char name[4], id[20];
	} note = { { 4, 20, NT_GNU_BUILD_ID }, "GNU", "an id of 19 letters" };
	uint8_t *const rodata = (uint8_t *)memory + 512 * XP_PAGE_BYTES;
	struct xp_fingerprint found = { 0 };

	(void)state;
	memory[1][511] = TABLE(2);
	memory[2][510] = TABLE(3);
	memory[3][8] = TABLE(4);
	memory[4][0] = 5 << 12 | 1;
	memory[3][9] = 512 << 12 | 1 | LARGE | NO_EXECUTE;
	// Three calls agree on one target; a fourth stands alone.
	for (int i = 0; i < 4; i++)
		memory[5][i] = 0xe8 | (uint64_t)((i < 3 ? 0x800 : 0x900) - 8 * i - 5) << 8;
	memcpy(rodata + XP_PAGE_BYTES - 20, &note, sizeof(note));
	memcpy(rodata + 0x3000, "Linux version 6.1.0", 20);
	memcpy(rodata + 0x4000, "Linux version %s", 17);
	xp_scan_kernel(&space, KERNEL, KERNEL_PAGES, &found);
	assert_int_equal(found.notes[0].address, XP_TEST_TEXT + 0x200000 + XP_PAGE_BYTES - 4);
	assert_memory_equal(found.notes[0].id, note.id, sizeof(note.id));
	assert_int_equal(found.notes[1].address, 0);
	assert_int_equal(found.banner, XP_TEST_TEXT + 0x203000);
	assert_int_equal(found.functions[0], (uint32_t)XP_TEST_TEXT + 0x800);
	assert_int_equal(found.functions[1], 0);
	assert_int_equal(mapped_now, 0);

	// As in Linux 4.19, where the note in the data is only a vDSO's.
	memcpy(&memory[5][100], &note, sizeof(note));
	xp_scan_kernel(&space, KERNEL, KERNEL_PAGES, &found);
	assert_int_equal(found.notes[1].address, XP_TEST_TEXT + 800 + 16);
}

static void hostile_tables_cost_bounded_work(void **state)
{
	unsigned int seed = 1;

	(void)state;
	for (int round = 0; round < 3; round++) {
		struct xp_fingerprint found = { 0 };

		// First a table that is all its own children, then random ones.
		for (int i = 0; i < 8 * 512; i++)
			memory[i / 512][i % 512] =
				round ? TABLE(rand_r(&seed) % 2000) ^ (rand_r(&seed) & 0x82)
				      : TABLE(1);
		mapped_ever = 0;
		xp_scan_kernel(&space, KERNEL, KERNEL_PAGES, &found);
		assert_in_range(mapped_ever, 1, 2 * 32768 + 1024);
		assert_int_equal(mapped_now, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(small_and_large_pages_give_up_the_fingerprint),
		cmocka_unit_test(hostile_tables_cost_bounded_work),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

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
static long frames_read;

static void read_frames(void *context, const uint64_t *frames, size_t count, uint8_t *bytes)
{
	(void)context;
	memset(bytes, 0, count * XP_PAGE_BYTES);
	for (size_t i = 0; i < count; i++)
		if (frames[i] < NR_FRAMES)
			memcpy(bytes + i * XP_PAGE_BYTES, memory[frames[i]], XP_PAGE_BYTES);
	frames_read += count;
}

static struct xp_guest_memory *open_memory(void)
{
	struct xp_guest_memory *guest = xp_guest_memory_new(read_frames, NULL);

	xp_guest_memory_allow(guest, UINT64_MAX);
	frames_read = 0;
	return guest;
}

static void scan(struct xp_fingerprint *out)
{
	XP_AUTO(xp_guest_memory) guest = open_memory();

	xp_scan_kernel(guest, 1, KERNEL, KERNEL_PAGES, out);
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
	scan(&found);
	assert_int_equal(found.notes[0].address, XP_TEST_TEXT + 0x200000 + XP_PAGE_BYTES - 4);
	assert_memory_equal(found.notes[0].id, note.id, sizeof(note.id));
	assert_int_equal(found.notes[1].address, 0);
	assert_int_equal(found.banner, XP_TEST_TEXT + 0x203000);
	assert_int_equal(found.functions[0], (uint32_t)XP_TEST_TEXT + 0x800);
	assert_int_equal(found.functions[1], 0);

	// A kernel that has been searched already gives the same from a few frames.
	XP_AUTO(xp_guest_memory) guest = open_memory();
	struct xp_fingerprint quick = { 0 };
	const struct xp_kernel_landmarks landmarks = {
		.root = 1,
		.banner = found.banner,
		.build_id_note = found.notes[0].address - 16,
		.text_start = XP_TEST_TEXT,
		.text_end = XP_TEST_TEXT + XP_PAGE_BYTES,
	};

	assert_true(xp_scan_landmarks(guest, &landmarks, &quick));
	assert_memory_equal(&quick, &found, sizeof(found));
	assert_in_range(frames_read, 1, 8);

	// As in Linux 4.19, where the note in the data is only a vDSO's.
	memcpy(&memory[5][100], &note, sizeof(note));
	scan(&found);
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
		scan(&found);
		assert_in_range(frames_read, 1, 2 * 32768 + 1024);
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

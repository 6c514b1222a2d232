// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes the searches in the read-only data of a kernel that does not name its variables. The input
// is a list of changes to a small table of exports, followed by the start of each other thing.
#include <assert.h>
#include <string.h>

#include "lib/linux/unnamed_data.h"

#define ADDRESS 0xffffffff82000000
#define NR_EXPORTS 4

struct rodata {
	int32_t exports[NR_EXPORTS][3];
	char names[NR_EXPORTS][12];
	char banner[16];
	uint32_t btf[6], note[9];
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rodata sound = { .names = { "a", "init_task", "x", "z" },
		                .banner = "Linux version 6",
		                .btf = { 0x1eb9f, 24 },
		                .note = { 4, 20, 3, 0x554e47 } };
	const size_t length = sizeof(sound) - (size % 3 == 2 ? data[size - 1] % sizeof(sound) : 0);
	XP_AUTO(xp_symtab) found = xp_symtab_new();

	for (int i = 0; i < NR_EXPORTS; i++) {
		sound.exports[i][0] = 4096;
		sound.exports[i][1] = sizeof(sound.exports) - 4;
	}
	for (size_t i = 0; i + 3 <= size; i += 3)
		((uint8_t *)&sound)[(data[i] | data[i + 1] << 8) % sizeof(sound)] = data[i + 2];
	XP_AUTO_FREE uint8_t *bytes = memcpy(xp_alloc(length, 1), &sound, length);

	xp_find_in_rodata(
		&(struct xp_section){ .address = ADDRESS, .size = length, .bytes = bytes },
		&(struct xp_kernel_code){ 0 }, found);
	assert(size >= 2 || xp_symtab_find(found, "z") == ADDRESS + 3 * 12 + 4096);
	return 0;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Reading words and tables from a guest's kernel.
#include "lib/linux/space.h"

uint64_t xp_kernel_word(const struct xp_kernel_space *space, uint64_t address)
{
	uint64_t word;

	return xp_kernel_read(space, address, &word, sizeof(word)) ? word : 0;
}

void *xp_kernel_copy(const struct xp_kernel_space *space, uint64_t address, uint64_t size,
                     size_t limit)
{
	if (!size || size > limit)
		return NULL;
	XP_AUTO_FREE void *bytes = xp_alloc(size, 1);

	return xp_guest_copy(space->memory, space->root, address, bytes, size) ? XP_TAKE(bytes)
	                                                                       : NULL;
}

static bool copy_range(const void *context, uint64_t address, void *bytes, size_t size)
{
	const struct xp_kernel_space *space = context;

	return xp_guest_copy(space->memory, space->root, address, bytes, size);
}

bool xp_kernel_copy_orc(const struct xp_kernel_space *space, uint64_t ips, uint64_t entries,
                        uint64_t count, struct xp_orc_table *out)
{
	return xp_orc_copy(copy_range, space, ips, entries, count, out);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel's half of a guest's address space.
#pragma once

#include "lib/guest/memory.h"
#include "lib/unwind/orc.h"

struct xp_kernel_space {
	struct xp_guest_memory *memory;
	uint64_t root;
};

static inline bool xp_kernel_read(const struct xp_kernel_space *space, uint64_t address,
                                  void *bytes, size_t size)
{
	return xp_guest_read(space->memory, space->root, address, bytes, size);
}

/** The word at @address, or 0. */
uint64_t xp_kernel_word(const struct xp_kernel_space *space, uint64_t address);
/** A copy for the caller to free, or NULL if it cannot be read or its @size is 0 or over @limit. */
void *xp_kernel_copy(const struct xp_kernel_space *space, uint64_t address, uint64_t size,
                     size_t limit);
/** Copy an ORC table into one block, that of its ips. It gets no format. */
bool xp_kernel_copy_orc(const struct xp_kernel_space *space, uint64_t ips, uint64_t entries,
                        uint64_t count, struct xp_orc_table *out);

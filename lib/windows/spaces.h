// SPDX-License-Identifier: GPL-3.0-or-later
// Which module is at an address, in the kernel's address space and in each process's.
#pragma once

#include "lib/windows/kernel.h"

struct xp_windows_spaces;

/** What a sample tells of its address space. */
struct xp_windows_process {
	uint64_t root;
	uint64_t pid, peb; // or 0
};

/** The arguments must outlive the result. */
struct xp_windows_spaces *xp_windows_spaces_new(struct xp_guest_memory *memory,
                                                struct xp_pe_modules *modules,
                                                const struct xp_windows_kernel *kernel);
void xp_windows_spaces_drop(struct xp_windows_spaces **spaces);
/** Whether they hold so much memory that they should be dropped. */
bool xp_windows_spaces_are_full(const struct xp_windows_spaces *spaces);
/** The guest's memory has been refreshed. */
void xp_windows_spaces_begin_batch(struct xp_windows_spaces *spaces);

/** The mapping at @address, until the next call, or NULL. */
const struct xp_pe_mapping *xp_windows_spaces_find(struct xp_windows_spaces *spaces,
                                                   const struct xp_windows_process *process,
                                                   uint64_t address, uint64_t now);

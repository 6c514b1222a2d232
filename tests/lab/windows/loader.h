// SPDX-License-Identifier: GPL-3.0-or-later
// Laying out the PE guest in memory. It does this as it boots, and tests do it in a buffer.
#pragma once

#include <stdint.h>

#define LOADER_START 0x400000 // of the physical memory that it uses, which must be zeros
#define LOADER_END 0x600000

/** What the kernel is started with. */
struct boot {
	uint64_t cr3; // the System process's
	uint64_t kernel_entry, driver_entry, user_start, program_entry;
};

/** Physical address 0 is at @ram. */
struct boot load_guest(uintptr_t ram);
/** The address of what the module at @base exports as @name, as the last load left it. */
uint64_t loaded_export(uint64_t base, const char *name);
/** The page table entry for @address, which is made if need be. */
uint64_t *loaded_entry(uint64_t cr3, uint64_t address);
/** Where a mapped @address is. */
void *loaded_at(uint64_t cr3, uint64_t address);

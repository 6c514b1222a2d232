// SPDX-License-Identifier: GPL-3.0-or-later
// The loaders' lists of modules. The kernel's and a process's have entries of one layout.
#pragma once

#include "lib/guest/memory.h"

struct xp_listed_module {
	uint64_t entry, base;
	uint32_t size;
};

typedef XP_ARRAY(struct xp_listed_module) xp_listed_modules;

/** Replace @modules with those of the list at @head, as far as it is whole. */
void xp_loader_list_read(struct xp_guest_memory *memory, uint64_t root, uint64_t head,
                         xp_listed_modules *modules);
/** The head of the list of the process with that @peb, or 0. */
uint64_t xp_loader_list_of_process(struct xp_guest_memory *memory, uint64_t root, uint64_t peb);
/**
 * Whether @module is still in its list. If so, *@name is its file's, in UTF-8 and for the caller
 * to free, or NULL.
 */
bool xp_loader_list_confirm(struct xp_guest_memory *memory, uint64_t root,
                            const struct xp_listed_module *module, char **name);

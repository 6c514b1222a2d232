// SPDX-License-Identifier: GPL-3.0-or-later
// Searching Linux's own symbol table in place, with the answers that an xp_symtab of it would give.
#pragma once

#include "lib/symbols/kallsyms.h"
#include "lib/util/intern.h"

#define XP_RECENT_SYMBOL_BITS 10

/** Linux's symbols in order of address, in any form. Fill in the first five; the rest are zeros. */
struct xp_sorted_symbols {
	const void *context;
	uint64_t (*address_of)(const void *context, uint32_t index);
	/** Add those from index @first up to @end. */
	void (*add)(const void *context, uint32_t first, uint32_t end, struct xp_symtab *table);
	uint32_t count;
	uint64_t hypercall_page;
	struct xp_intern seen;              // the index of the last symbol at an address
	XP_ARRAY(struct xp_symbol) symbols; // in that order; of size 0 where there is no code
	// By an address's hash: the last of those that was found near it, counting from 1.
	uint16_t recent[1 << XP_RECENT_SYMBOL_BITS];
};

/** As xp_symtab_lookup(). */
bool xp_sorted_symbols_lookup(struct xp_sorted_symbols *sorted, uint64_t address,
                              struct xp_symbol *out);
void xp_sorted_symbols_clear(struct xp_sorted_symbols *sorted);

struct xp_kallsyms_index;

/** @table outlives the index, but its bytes may move. */
struct xp_kallsyms_index *xp_kallsyms_index_new(const struct xp_kallsyms *table);
void xp_kallsyms_index_drop(struct xp_kallsyms_index **index);

/** As xp_symtab_lookup(). */
bool xp_kallsyms_lookup(struct xp_kallsyms_index *index, uint64_t address, struct xp_symbol *out);
/** As xp_symtab_find(). The first call hashes every name. */
uint64_t xp_kallsyms_find_name(struct xp_kallsyms_index *index, const char *name);
/** Free those hashes until they are next needed. */
void xp_kallsyms_index_trim(struct xp_kallsyms_index *index);

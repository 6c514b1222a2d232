// SPDX-License-Identifier: GPL-3.0-or-later
// A sorted table of symbols, which gives an address its right name or none.
#pragma once

#include "lib/util/error.h"

#define XP_MAX_SYMBOLS (8 * 1024 * 1024)

struct xp_symtab;

struct xp_symbol {
	const char *name;   // as in the file: mangled, and Xen's statics as file#symbol
	const char *module; // from a kallsyms line's [module], else NULL
	uint64_t address, size;
};

struct xp_symtab *xp_symtab_new(void);
void xp_symtab_drop(struct xp_symtab **table);

/**
 * Add a copy of a symbol. @type is nm's letter: only t, T, w, W and i name code. One with no
 * @size runs up to the next symbol of any type, so the last names nothing, and nor do marks such
 * as _etext. @module may be NULL.
 */
void xp_symtab_add(struct xp_symtab *table, uint64_t address, uint64_t size, char type,
                   const char *name, const char *module);
/** Sort the table. Nothing is added after this, and nothing is looked up before. */
void xp_symtab_finish(struct xp_symtab *table);

/** How many ranges of code have a name. */
size_t xp_symtab_count(const struct xp_symtab *table);
/** The code that holds @address, under the best of its aliases. Strings last as @table does. */
bool xp_symtab_lookup(const struct xp_symtab *table, uint64_t address, struct xp_symbol *out);
/** Where the last named code below @limit ends, or 0. */
uint64_t xp_symtab_end_below(const struct xp_symtab *table, uint64_t limit);
/** The address of a symbol of any type, aliases included, or 0. This is a linear search. */
uint64_t xp_symtab_find(const struct xp_symtab *table, const char *name);

// SPDX-License-Identifier: GPL-3.0-or-later
// Searching Linux's own symbol table in place, with the answers that an xp_symtab of it would give.
#pragma once

#include "lib/symbols/kallsyms.h"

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

// SPDX-License-Identifier: GPL-3.0-or-later
// The symbols of an ELF file with holes. A hole costs names, and never gives a wrong one.
#pragma once

#include "lib/image/partial_elf.h"
#include "lib/symbols/symtab.h"

struct xp_partial_symbols;

/** Trade @bytes for a read-only copy that outlasts the symbols, or return NULL and leave them. */
typedef const void *xp_table_sharer(void *context, void *bytes, size_t size);

/** This reads nothing yet. @elf must outlive the result. @share, if any, gets its context. */
struct xp_partial_symbols *xp_partial_symbols_new(struct xp_partial_elf *elf,
                                                  xp_table_sharer *share);
void xp_partial_symbols_drop(struct xp_partial_symbols **symbols);
/** As xp_image_lookup(). */
bool xp_partial_symbols_lookup(struct xp_partial_symbols *symbols, uint64_t address,
                               struct xp_symbol *out);
/** Look again, at the next lookup, for the parts that were missing. */
void xp_partial_symbols_retry(struct xp_partial_symbols *symbols);

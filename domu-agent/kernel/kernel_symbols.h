// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel's own lines of /proc/kallsyms, with the answers that an xp_symtab of them would give.
#pragma once

#include "lib/symbols/symtab.h"

struct xp_kernel_symbols;

/** Read that text from @fd. NULL if @fd is negative. */
struct xp_kernel_symbols *xp_kernel_symbols_read(int fd);
void xp_kernel_symbols_drop(struct xp_kernel_symbols **symbols);
/** All of the text. */
const char *xp_kernel_symbols_text(const struct xp_kernel_symbols *symbols, size_t *size);
/** The rest of the text: the lines of modules and BPF programs. */
const char *xp_kernel_symbols_rest(const struct xp_kernel_symbols *symbols);

// As xp_symtab_lookup() and xp_symtab_find(). @symbols may be NULL.
bool xp_kernel_symbols_lookup(struct xp_kernel_symbols *symbols, uint64_t address,
                              struct xp_symbol *out);
uint64_t xp_kernel_symbols_find(const struct xp_kernel_symbols *symbols, const char *name);

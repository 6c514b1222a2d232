// SPDX-License-Identifier: GPL-3.0-or-later
// An ELF file's symbols.
#pragma once

#include <elf.h>

#include "lib/image/elf.h"
#include "lib/symbols/symtab.h"

/** Add the symbols of @elf, or those of @debug if it has any, to @table. */
void xp_elf_read_symbols(const struct xp_elf *elf, const struct xp_elf *debug,
                         struct xp_symtab *table);

/** The type that a symbol with this st_info has in code, or 0 if it is no place's name. */
char xp_elf_symbol_type(uint8_t info);
/** Without the bit that marks a 32-bit Arm function as Thumb code. */
uint64_t xp_elf_symbol_value(uint16_t machine, const Elf64_Sym *symbol);
/** As xp_symtab_add(), but a version after @name is left out. */
void xp_elf_add_symbol(struct xp_symtab *table, uint64_t address, uint64_t size, char type,
                       const char *name);
/** Demangle @symbol's name, if it is mangled, into *@buffer. That is the caller's to free. */
void xp_demangle(struct xp_symbol *symbol, char **buffer);

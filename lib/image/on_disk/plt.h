// SPDX-License-Identifier: GPL-3.0-or-later
// The stubs of a 64-bit file's PLT.
#pragma once

#include "lib/image/partial_elf.h"
#include "lib/symbols/symtab.h"

/** The name of the stub at @address, for the caller to free; or NULL. @out gets its place. */
char *xp_plt_stub(struct xp_partial_elf *elf, uint64_t address, struct xp_symbol *out);

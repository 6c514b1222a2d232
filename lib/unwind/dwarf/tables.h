// SPDX-License-Identifier: GPL-3.0-or-later
// A binary's unwind rules, by address.
#pragma once

#include <elfutils/libdw.h>

#include "lib/unwind/dwarf/rows.h"

struct xp_cfi_tables;

struct xp_cfi_tables *xp_cfi_tables_new(const struct xp_cfi_source *source);
void xp_cfi_tables_drop(struct xp_cfi_tables **tables);
void xp_cfi_tables_row(struct xp_cfi_tables *tables, uint64_t address, struct xp_cfi_row *out);
/** The whole rules at @address, or NULL. The caller frees them before the next call. */
Dwarf_Frame *xp_cfi_tables_find(struct xp_cfi_tables *tables, uint64_t address);
/** The start of the function that holds @address. */
bool xp_cfi_tables_function(struct xp_cfi_tables *tables, uint64_t address, uint64_t *start);
/** Look again, when next asked, for what was absent. */
void xp_cfi_tables_retry(struct xp_cfi_tables *tables);

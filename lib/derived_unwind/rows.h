// SPDX-License-Identifier: GPL-3.0-or-later
// Unwind rules from a program's instructions, for code whose tables are not in the guest's memory.
// No process maps .eh_frame's pages unless it throws, so they are often absent.
#pragma once

#include "lib/derived_unwind/paths.h"
#include "lib/unwind/dwarf/tables.h"

/**
 * Fill in @row for its address, or leave it if the code does not tell. That is an instruction's
 * first byte, or with @is_caller the last of a call.
 */
void xp_derive_row(struct xp_row_deriver *deriver, struct xp_binary *binary, bool is_caller,
                   struct xp_cfi_row *row);

// SPDX-License-Identifier: GPL-3.0-or-later
// Unwind rules from a program's instructions, for code whose tables are not in the guest's memory.
// No process maps .eh_frame's pages unless it throws, so they are often absent.
#pragma once

#include "lib/process/providers.h"
#include "lib/unwind/cfi_tables.h"

/** A cache of instructions, for all of one guest's binaries. */
struct xp_row_deriver;

struct xp_row_deriver *xp_row_deriver_new(void);
void xp_row_deriver_drop(struct xp_row_deriver **deriver);

/**
 * Fill in @row for its address, or leave it if the code does not tell. That is an instruction's
 * first byte, or with @is_caller the last of a call.
 */
void xp_derive_row(struct xp_row_deriver *deriver, struct xp_binary *binary, bool is_caller,
                   struct xp_cfi_row *row);

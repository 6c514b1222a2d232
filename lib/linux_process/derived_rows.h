// SPDX-License-Identifier: GPL-3.0-or-later
// Unwind rules from a program's instructions, for code whose tables are not in the guest's memory.
// No process maps .eh_frame's pages unless it throws, so they are often absent.
#pragma once

#include "lib/process/providers.h"
#include "lib/unwind/dwarf/tables.h"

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

/** An address as linked: an instruction's first byte, or with @is_call the last of a call. */
struct xp_code_place {
	struct xp_binary *binary;
	uint64_t address;
	bool is_call;
};

/**
 * Whether the code allows that @row, derived for @callee, gave its true @caller. That must be a
 * call. If it is direct, its target must lead to @callee, and there leave the stack as @row says.
 */
bool xp_may_be_caller(struct xp_row_deriver *deriver, const struct xp_cfi_row *row,
                      const struct xp_code_place *callee, const struct xp_code_place *caller);

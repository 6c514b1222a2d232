// SPDX-License-Identifier: GPL-3.0-or-later
// The rules at one address, in the short form that nearly all code's have.
#pragma once

#include "lib/unwind/dwarf/entries.h"

#include "abi/agent.h"

// What a callee preserves, and so all that an ordinary frame can give back.
static const uint8_t xp_cfi_saved_regs[] = { XENPROF_REG_IP, XENPROF_REG_BP,
	                                     XENPROF_CALLEE_SAVED_REGS };

enum xp_cfi_row_kind {
	XP_ROW_EMPTY,
	XP_ROW_SIMPLE,
	XP_ROW_COMPLEX, // it has no short form
	XP_ROW_DERIVED, // from the code. It gives back only the stack and frame pointers
	XP_ROW_SIGNAL,  // the kernel has saved all registers on the stack
	XP_ROW_OUTERMOST,
	XP_ROW_MISSING
};

/** The short form of the rules at an address. */
struct xp_cfi_row {
	uint64_t address;
	int32_t cfa_offset;
	uint8_t kind, cfa_reg;
	bool is_quick; // only by xp_cfi_row_may_be_quick()
	bool is_guess; // derived by a path through a call, which may never return
	uint8_t saves; // a bit for each of @saved_at that is not 0, but the return address
	// From the CFA; 0 if the register is unchanged, or the return address in the link register.
	int16_t saved_at[XP_COUNT(xp_cfi_saved_regs)];
};

/** The quick walk trusts that all that it reads lies below the CFA. */
static inline bool xp_cfi_row_may_be_quick(const struct xp_cfi_row *row)
{
	const int top = -(int)sizeof(uint64_t);

	return (row->cfa_reg == XENPROF_REG_SP || row->cfa_reg == XENPROF_REG_BP) &&
	       row->saved_at[0] <= top && (!row->saved_at[1] || row->saved_at[1] < top);
}

/** Fill in @row, which is MISSING and has an address in @fde. */
void xp_cfi_row_of_fde(const struct xp_arch *arch, const struct xp_fde *fde,
                       struct xp_cfi_row *row);

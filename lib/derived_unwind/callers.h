// SPDX-License-Identifier: GPL-3.0-or-later
// Checking the callers that guessed rules gave, so that a wrong rule only cuts a stack.
#pragma once

#include "lib/derived_unwind/paths.h"
#include "lib/process/frame_ref.h"

#define XP_CALLERS_BITS 15

/** Verdicts on pairs of frames. It starts as zeros. */
struct xp_callers {
	uint32_t verdicts[1 << XP_CALLERS_BITS];
};

/** End @stack at the first frame whose rule is a guess, and whose caller the code rules out. */
void xp_cut_at_false_caller(struct xp_callers *callers, struct xp_row_deriver *deriver,
                            struct xp_description *stack);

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

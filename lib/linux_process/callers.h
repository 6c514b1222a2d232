// SPDX-License-Identifier: GPL-3.0-or-later
// Checking the callers that guessed rules gave, so that a wrong rule only cuts a stack.
#pragma once

#include "lib/linux_process/derived_rows.h"
#include "lib/process/frame_ref.h"

#define XP_CALLERS_BITS 15

/** Verdicts on pairs of frames. It starts as zeros. */
struct xp_callers {
	uint32_t verdicts[1 << XP_CALLERS_BITS];
};

/** End @stack at the first frame whose rule is a guess, and whose caller the code rules out. */
void xp_cut_at_false_caller(struct xp_callers *callers, struct xp_row_deriver *deriver,
                            struct xp_description *stack);

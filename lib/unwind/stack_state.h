// SPDX-License-Identifier: GPL-3.0-or-later
// What is known of a function's frame before one of its instructions, and the unwind rule that
// follows from it.
#pragma once

#include "lib/arch/instruction.h"

#include "abi/sample.h"

/** An offset from the stack or frame pointer. */
struct xp_stack_place {
	int32_t offset;
	uint8_t reg; // or XP_NO_REGISTER if the place is not known
};

struct xp_unwind_rule {
	struct xp_stack_place cfa; // the caller's stack pointer, just above the return address
	struct xp_stack_place bp;  // where the caller's frame pointer is saved
	bool cfa_is_stored;        // at its place, as in a frame that was realigned
	bool keeps_bp;             // the register still holds the caller's
	bool is_call;
};

struct xp_stack_value {
	int32_t base; // private to stack_state.c, but 0 is unknown
	int32_t offset;
};

struct xp_stack_state {
	struct xp_stack_value regs[XENPROF_NR_REGS];
	struct xp_stack_value bp_slot, cfa_slot;
};

struct xp_stack_state xp_stack_state_at_entry(void);
/** A quick test, which most instructions fail. */
bool xp_stack_state_may_change(const struct xp_stack_state *state,
                               const struct xp_instruction *instruction);
/** A call is taken to have returned. */
void xp_stack_state_step(struct xp_stack_state *state, const struct xp_instruction *instruction);
/** Whether two paths arrive with stack pointers that cannot both be right. */
bool xp_stack_states_conflict(const struct xp_stack_state *a, const struct xp_stack_state *b);
/** Keep in @state what @other agrees with. Returns whether it changed. */
bool xp_stack_state_join(struct xp_stack_state *state, const struct xp_stack_state *other);
struct xp_unwind_rule xp_stack_state_rule(const struct xp_stack_state *state);

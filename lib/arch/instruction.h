// SPDX-License-Identifier: GPL-3.0-or-later
// What an instruction does to the flow of control, and to registers that may point into the stack.
#pragma once

#include "lib/util/base.h"

#define XP_MAX_INSTRUCTION_BYTES 15 // on any architecture
#define XP_NO_REGISTER UINT8_MAX

enum xp_flow {
	XP_FLOW_NEXT,
	XP_FLOW_PADDING, // does nothing at all
	XP_FLOW_BRANCH,  // to the target or the next
	XP_FLOW_JUMP,
	XP_FLOW_CALL,
	XP_FLOW_TRAP, // whose handler may go on with the next
	XP_FLOW_STOP, // a return, or a jump to who knows where
};

enum xp_effect {
	XP_EFFECT_NONE,
	XP_EFFECT_ADD,   // to = from + offset
	XP_EFFECT_ALIGN, // to is rounded down
	XP_EFFECT_LOAD,  // to = *(from + offset)
	XP_EFFECT_STORE, // *(to + offset) = from
	XP_EFFECT_PUSH,  // from
	XP_EFFECT_POP,   // to
	XP_EFFECT_LEAVE, // the stack pointer goes to the frame pointer, which is then popped
};

struct xp_instruction {
	uint64_t target; // of a direct branch, jump or call
	int32_t offset;
	uint8_t flow, effect;
	bool is_return;   // or a tail call through the GOT: its return address is on top
	bool is_indirect; // a jump whose target is in a register or in memory
	uint8_t to, from; // by DWARF's numbers. XP_NO_REGISTER stands for any other operand
};

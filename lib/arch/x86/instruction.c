// SPDX-License-Identifier: GPL-3.0-or-later
// What an x86-64 instruction does to the flow of control and to the stack.
#include "lib/arch/x86/instruction.h"

#include "lib/arch/x86/encoding.h"
#include "lib/arch/x86/regs.h"

// In the register field of opcodes 81 and 83, and of ff.
enum {
	ADD = 0,
	AND = 4,
	SUB = 5,
	CALL = 2,
	JUMP = 4,
	FAR_JUMP = 5,
	PUSH = 6
};

static uint8_t dwarf_number(uint8_t reg)
{
	static const uint8_t first[] = { XP_X86_AX, XP_X86_CX, XP_X86_DX, XP_X86_BX,
		                         XP_X86_SP, XP_X86_BP, XP_X86_SI, XP_X86_DI };

	return reg < XP_COUNT(first) ? first[reg] : reg;
}

static struct xp_instruction effect(enum xp_effect kind, uint8_t to, uint8_t from, int32_t offset)
{
	return (struct xp_instruction){
		.effect = kind, .to = dwarf_number(to), .from = dwarf_number(from), .offset = offset
	};
}

/** Those that can make a register point into the stack, or save one that does. */
static struct xp_instruction move_or_sum(const struct xp_x86_encoding *code)
{
	const bool has_constant = code->opcode == 0x81 || code->opcode == 0x83;
	const uint8_t operation = code->reg & 7, to = code->written;

	if (code->is_wide && code->opcode == 0x89)
		return to == XP_NO_REGISTER
		               ? effect(XP_EFFECT_STORE, code->base, code->reg, code->displacement)
		               : effect(XP_EFFECT_ADD, to, code->reg, 0);
	if (to == XP_NO_REGISTER)
		return (struct xp_instruction){ .effect = XP_EFFECT_NONE };
	if (code->is_wide && code->opcode == 0x8b)
		return code->rm == XP_NO_REGISTER
		               ? effect(XP_EFFECT_LOAD, to, code->base, code->displacement)
		               : effect(XP_EFFECT_ADD, to, code->rm, 0);
	if (code->is_wide && code->opcode == 0x8d)
		return effect(XP_EFFECT_ADD, to, code->base, code->displacement);
	if (code->is_wide && has_constant && operation == AND)
		return effect(XP_EFFECT_ALIGN, to, to, 0);
	if (code->is_wide && has_constant && (operation == ADD || operation == SUB))
		return effect(XP_EFFECT_ADD, to, to,
		              operation == ADD ? code->immediate : -(int64_t)code->immediate);
	return effect(XP_EFFECT_ADD, to, XP_NO_REGISTER, 0);
}

static struct xp_instruction indirect(const struct xp_x86_encoding *code)
{
	switch (code->reg & 7) {
	case CALL:
		return (struct xp_instruction){ .flow = XP_FLOW_CALL };
	case JUMP:
	case FAR_JUMP:
		return (struct xp_instruction){ .flow = XP_FLOW_STOP,
			                        .is_return = code->is_relative,
			                        .is_indirect = true };
	case PUSH:
		return effect(XP_EFFECT_PUSH, XP_NO_REGISTER, code->rm, 0);
	default:
		return move_or_sum(code);
	}
}

static struct xp_instruction interpret(const struct xp_x86_encoding *code, uint64_t target)
{
	switch (code->opcode) {
	case 0x50 ... 0x57:
		return effect(XP_EFFECT_PUSH, XP_NO_REGISTER, code->reg, 0);
	case 0x68:
	case 0x6a:
	case 0x9c: // pushf
		return effect(XP_EFFECT_PUSH, XP_NO_REGISTER, XP_NO_REGISTER, 0);
	case 0x58 ... 0x5f:
	case 0x8f:
	case 0x9d: // popf
		return effect(XP_EFFECT_POP, code->written, XP_NO_REGISTER, 0);
	case 0xc9:
		return effect(XP_EFFECT_LEAVE, XP_NO_REGISTER, XP_NO_REGISTER, 0);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3: // loop and jrcxz
	case XP_X86_MAP(1, 0x80)... XP_X86_MAP(1, 0x8f):
		return (struct xp_instruction){ .flow = XP_FLOW_BRANCH, .target = target };
	case 0xe8:
		return (struct xp_instruction){ .flow = XP_FLOW_CALL, .target = target };
	case 0xe9:
	case 0xeb:
		return (struct xp_instruction){ .flow = XP_FLOW_JUMP, .target = target };
	case 0xc2 ... 0xc3:
	case 0xc8:          // enter, which no compiler emits
	case 0xca ... 0xcc: // far returns, and int3
	case 0xcf:
	case XP_X86_MAP(1, 0x07): // sysret
		return (struct xp_instruction){ .flow = XP_FLOW_STOP,
			                        .is_return = code->opcode == 0xc3 };
	case XP_X86_MAP(1, 0x0b): // ud2, ud1 and ud0
	case XP_X86_MAP(1, 0xb9):
	case XP_X86_MAP(1, 0xff):
		return (struct xp_instruction){ .flow = XP_FLOW_TRAP };
	case 0x90:
	case XP_X86_MAP(1, 0x1f):
		return (struct xp_instruction){ .flow = XP_FLOW_PADDING };
	case 0xff:
		return indirect(code);
	default:
		return move_or_sum(code);
	}
}

size_t xp_x86_decode_instruction(const uint8_t *code, size_t size, uint64_t address,
                                 struct xp_instruction *out)
{
	struct xp_x86_encoding encoding;
	const size_t length = xp_x86_take_apart(code, size, &encoding);

	*out = length ? interpret(&encoding, address + length + encoding.immediate)
	              : (struct xp_instruction){ .flow = XP_FLOW_STOP };
	return length;
}

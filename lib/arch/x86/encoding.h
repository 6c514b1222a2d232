// SPDX-License-Identifier: GPL-3.0-or-later
// Taking an x86-64 instruction apart. libopcodes gives only text, at a hundred times the cost.
#pragma once

#include "lib/arch/instruction.h"

#define XP_X86_MAP(map, byte) ((map) << 8 | (byte)) // 1 is 0f, 2 is 0f 38, and 3 is 0f 3a

/** Registers are numbered as the CPU encodes them. */
struct xp_x86_encoding {
	uint16_t opcode;
	bool is_wide;     // its operands have 64 bits
	bool is_relative; // its memory operand is at the instruction pointer plus a number
	uint8_t reg;      // the register field, which may extend the opcode instead
	uint8_t rm;       // the other operand if that is a register, or XP_NO_REGISTER
	uint8_t base;     // that of a memory operand with no index or segment, or XP_NO_REGISTER
	uint8_t written;  // the general register that it names and changes, or XP_NO_REGISTER
	int32_t displacement, immediate;
};

/** Returns its length, or 0 if the @size bytes at @code hold no whole instruction. */
size_t xp_x86_take_apart(const uint8_t *code, size_t size, struct xp_x86_encoding *out);

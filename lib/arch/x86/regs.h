// SPDX-License-Identifier: GPL-3.0-or-later
// x86-64's general registers, by DWARF's numbers.
#pragma once

enum xp_x86_register {
	XP_X86_AX,
	XP_X86_DX,
	XP_X86_CX,
	XP_X86_BX,
	XP_X86_SI,
	XP_X86_DI,
	XP_X86_BP,
	XP_X86_SP,
	XP_X86_R8,
	XP_X86_R9,
	XP_X86_R10,
	XP_X86_R11,
	XP_X86_R12,
	XP_X86_R13,
	XP_X86_R14,
	XP_X86_R15,
};

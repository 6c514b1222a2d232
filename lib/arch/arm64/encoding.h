// SPDX-License-Identifier: GPL-3.0-or-later
// The fields of an A64 instruction, and the instructions that are known by all their bits.
#pragma once

#include "lib/util/base.h"

#define XP_A64_BYTES 4UL

#define XP_A64_BTI_C 0xd503245f
#define XP_A64_AUTIA1716 0xd503219f
#define XP_A64_PUSH_X16_X30 0xa9bf7bf0 // stp x16, x30, [sp, #-16]!

/** The @width bits of @word from bit @low up. */
static inline uint32_t xp_a64_field(uint32_t word, unsigned int low, unsigned int width)
{
	return word >> low & ((1U << width) - 1);
}

static inline int64_t xp_a64_signed_field(uint32_t word, unsigned int low, unsigned int width)
{
	const int64_t sign = 1LL << (width - 1);

	return (xp_a64_field(word, low, width) ^ sign) - sign;
}

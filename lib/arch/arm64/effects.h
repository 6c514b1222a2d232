// SPDX-License-Identifier: GPL-3.0-or-later
// What Arm64 instructions do to the frame pointer, the link register and the stack pointer.
#pragma once

#include "lib/util/base.h"

/** In terms of the registers as they were at the start. */
struct xp_a64_value {
	enum {
		XP_A64_UNKNOWN,
		XP_A64_SUM,    // base + offset
		XP_A64_LOADED, // *(base + offset)
	} kind;
	uint8_t base; // as a capture numbers it
	int64_t offset;
};

struct xp_a64_state {
	// The latest stores of the frame pointer and the link register, which a load gives back.
	struct {
		struct xp_a64_value address, value;
	} stores[4];
	unsigned int nr_stores;
	struct xp_a64_value bp, link, sp;
};

/** Apply an instruction that is no branch. */
void xp_a64_apply(struct xp_a64_state *state, uint32_t word);

// SPDX-License-Identifier: GPL-3.0-or-later
// What an architecture can tell an unwinder about a program's code that has no CFI.
#pragma once

#include "lib/util/base.h"

/** Where a link register is among a capture's. It is known only in an interrupted frame. */
#define XP_REG_LINK 0

struct xp_code_source {
	void *context;
	bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
};

struct xp_frame_rule {
	bool is_signal; // the code returns from a signal's handler, and the rest is unset
	uint8_t cfa_reg;
	int32_t cfa_offset;
	int16_t return_at, bp_at; // from the CFA; 0 for what is still in its register
};

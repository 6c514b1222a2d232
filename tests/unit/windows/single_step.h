// SPDX-License-Identifier: GPL-3.0-or-later
// Running the PE guest's code here, one instruction at a time, for real stacks with known callers.
#pragma once

#include "tests/unit/windows/pe_rig.h"

#define MAX_STEPS 256
#define MAX_CALLS 8

struct pe_step {
	struct pe_state state;
	size_t depth;
	uint64_t returns[MAX_CALLS]; // outermost first
};

/** Run the program's export @name. Gives its state before each instruction, until the next call. */
const struct pe_step *pe_step_through(const struct pe_rig *rig, const char *name, size_t *count);

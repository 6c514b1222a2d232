// SPDX-License-Identifier: GPL-3.0-or-later
// What an x86-64 instruction does to the flow of control and to the stack.
#pragma once

#include "lib/arch/instruction.h"

/** What is no instruction has no length, and stops the flow. */
size_t xp_x86_decode_instruction(const uint8_t *code, size_t size, uint64_t address,
                                 struct xp_instruction *out);

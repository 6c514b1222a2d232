// SPDX-License-Identifier: GPL-3.0-or-later
// Reading an x86-64 instruction from its text, in AT&T syntax.
#pragma once

#include "lib/arch/instruction.h"

struct xp_instruction xp_x86_parse_instruction(const char *text);

// SPDX-License-Identifier: GPL-3.0-or-later
// Disassembling another architecture's code, by running its objdump.
#pragma once

#include "lib/arch/arch.h"
#include "lib/util/error.h"

/** @text has each address that an operand stands for as a word like 0x6a0. */
typedef void xp_objdump_reader(void *context, uint64_t address, size_t size, const char *text);

/** Give @reader each whole instruction among the @size bytes of @code, which is at @address. */
XP_RESULT xp_objdump(const struct xp_arch *arch, const uint8_t *code, size_t size, uint64_t address,
                     xp_objdump_reader *reader, void *context);

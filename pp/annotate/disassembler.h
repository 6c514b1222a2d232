// SPDX-License-Identifier: GPL-3.0-or-later
// Disassembling code from an image of any architecture.
#pragma once

#include <glib.h>

#include "lib/image/image.h"

struct xp_disassembler;

/** @image may be NULL, which has no code. */
struct xp_disassembler *xp_disassembler_new(struct xp_image *image);
void xp_disassembler_drop(struct xp_disassembler **disassembler);

/** Put the instruction at @address in @text. Returns its size, or 0 if it cannot. */
size_t xp_disassemble(struct xp_disassembler *disassembler, uint64_t address, GString *text);
/** Why it could not, or NULL if the image only lacks the code. */
const struct xp_error *xp_disassembler_error(const struct xp_disassembler *disassembler);

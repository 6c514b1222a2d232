// SPDX-License-Identifier: GPL-3.0-or-later
// Disassembling code from an image, with libopcodes.
#pragma once

#include <glib.h>

#include "lib/arch/arch.h"
#include "lib/image/image.h"

/** Put the instruction at @address in @text. Returns its size, or 0 if the image lacks it. */
size_t xp_disassemble(const struct xp_arch *arch, struct xp_image *image, uint64_t address,
                      GString *text);

// SPDX-License-Identifier: GPL-3.0-or-later
// Decoding x86's ORC entries, for struct xp_arch.
#pragma once

#include "lib/arch/linux.h"

enum xp_orc_format xp_x86_detect_orc_format(const uint8_t *entries, size_t count);
void xp_x86_decode_orc_entry(const uint8_t *bytes, enum xp_orc_format format,
                             struct xp_orc_entry *out);

// SPDX-License-Identifier: GPL-3.0-or-later
// Arm64's PLT, for struct xp_arch.
#pragma once

#include "lib/arch/arch.h"

struct xp_plt_layout xp_arm64_measure_plt(const uint8_t *head, uint64_t entry_size);
uint64_t xp_arm64_plt_word(const uint8_t *code, size_t size, uint64_t address);

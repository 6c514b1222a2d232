// SPDX-License-Identifier: GPL-3.0-or-later
// Arm64's table.
#pragma once

#include "lib/arch/arch.h"

extern const struct xp_arch xp_arch_arm64;

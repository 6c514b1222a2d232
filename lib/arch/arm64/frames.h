// SPDX-License-Identifier: GPL-3.0-or-later
// The frames of Arm64 code that has no CFI, for struct xp_arch.
#pragma once

#include "lib/arch/frame_rule.h"

bool xp_arm64_derive_frame(const struct xp_code_source *source, uint64_t ip, bool is_caller,
                           struct xp_frame_rule *out);

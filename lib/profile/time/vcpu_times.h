// SPDX-License-Identifier: GPL-3.0-or-later
// The times of a profile's vCPUs and domains, from Xen's accounting.
#pragma once

#include "lib/profile/time/accounting.h"

/** Fill in the times of the profile's vCPUs and domains in one interval, and what it lost. */
void xp_fill_vcpu_times(const struct xp_accounting *accounting, uint32_t interval,
                        struct xp_profile *profile);

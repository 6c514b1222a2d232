// SPDX-License-Identifier: GPL-3.0-or-later
// The time that each sample of a series stands for.
#pragma once

#include "lib/profile/time/accounting.h"

/** As xp_attribute_time(), for each interval as if it were a window of its own. */
void xp_attribute_series(struct xp_profile *profile, const struct xp_accounting *accounting);

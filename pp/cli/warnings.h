// SPDX-License-Identifier: GPL-3.0-or-later
// What a report's header would say, on stderr, for output that has no such header.
#pragma once

#include "lib/profile/profile.h"

/** Say how many of the selected samples lack a name, and why. */
void xp_warn_of_unnamed(const struct xp_profile *profile);
/** Say which waits are unknown, were lost or are left out. */
void xp_warn_of_waits(struct xp_profile *profile);
/** Say if the recording is cut or still growing. */
void xp_warn_if_incomplete(const struct xp_profile *profile);

// SPDX-License-Identifier: GPL-3.0-or-later
// What metrics and stores know a domain by. Unlike its label in a report, it lasts through reboots.
#pragma once

#include "lib/profile/profile.h"

/** Both are labels of the profile. */
struct xp_identity {
	const char *name; // cut to a length that stores take
	const char *uuid; // empty for Xen, and often for dom0
};

struct xp_identity xp_identity_of(struct xp_profile *profile, uint32_t domain);

// SPDX-License-Identifier: GPL-3.0-or-later
// Names that stay the same from one recording to the next, for comparing two.
#pragma once

#include "lib/profile/keys.h"

/** The instances of a domain are one here, since domids do not last from run to run. */
const char *xp_stable_domain_label(struct xp_profile *profile, uint32_t domain);
/** Without what changes from build to build: addresses, Xen's file#, and clones' .isra.0. */
const char *xp_stable_symbol_label(struct xp_profile *profile, uint32_t frame, unsigned int layer);
/** Have @keys give those labels. */
void xp_use_stable_keys(struct xp_keys *keys);

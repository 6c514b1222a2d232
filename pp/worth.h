// SPDX-License-Identifier: GPL-3.0-or-later
// What a sample is worth: Xen's accounting, shared among samples. docs/reports.md has the rules.
#pragma once

#include "pp/profile.h"

struct xp_worth;

/** Weigh a profile whose entries hold the whole recording, and fill in its domains' samples. */
struct xp_worth *xp_worth_weigh(struct xp_profile *profile);
/** Give the entries their values, and add entries for the time that has no samples. */
void xp_worth_apply(const struct xp_worth *worth, struct xp_profile *profile);
void xp_worth_drop(struct xp_worth **worth);

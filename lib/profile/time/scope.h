// SPDX-License-Identifier: GPL-3.0-or-later
// Finding the time that a scope asks for in one recording.
#pragma once

#include "lib/profile/profile.h"

/**
 * Turn the scope's period into its window, and cut the profile's intervals. The recording is open,
 * and not yet read. If nothing of it is in the period, the error is XP_ERR_NOT_FOUND.
 */
XP_RESULT xp_scope_settle(struct xp_profile *profile);
/** Only the second half, for a recording whose start, end and clock are known. */
XP_RESULT xp_scope_cut_intervals(struct xp_profile *profile);

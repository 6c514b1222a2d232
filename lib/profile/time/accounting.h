// SPDX-License-Identifier: GPL-3.0-or-later
// Xen's accounting of each vCPU, for the part of a recording that is in scope.
#pragma once

#include "lib/profile/profile.h"

struct xp_accounting;

#define XP_NO_INTERVAL UINT32_MAX

/**
 * For the profile's intervals, or else for its window as one. Its recording has not been read yet,
 * but has been measured if there is either.
 */
struct xp_accounting *xp_accounting_new(const struct xp_profile *profile);
void xp_accounting_drop(struct xp_accounting **accounting);

/** The interval that a sample at @time_ns counts in, or XP_NO_INTERVAL. */
uint32_t xp_accounting_interval(struct xp_accounting *accounting, uint64_t time_ns);

// Give it all that the reader yields.
void xp_accounting_take_progress(struct xp_accounting *accounting,
                                 const struct xp_recording *recording);
void xp_accounting_take_samples(struct xp_accounting *accounting,
                                const struct xp_recording *recording,
                                const struct xp_sample *samples, size_t count);
/** Fails if the intervals needed more readings than it could keep. */
XP_RESULT xp_accounting_check(const struct xp_accounting *accounting);

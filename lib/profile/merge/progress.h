// SPDX-License-Identifier: GPL-3.0-or-later
// The readings of several recordings' accounting, told again as those of one.
#pragma once

#include "lib/profile/profile.h"

struct xp_progress;

/** For what happens in @shown, a span of the time since 1970. */
struct xp_progress *xp_progress_new(struct xp_span shown);
void xp_progress_drop(struct xp_progress **progress);

/** Forget what was taken since the last part was kept. */
void xp_progress_begin_part(struct xp_progress *progress);
xp_progress_callback xp_progress_take;
/** Keep it, with the part's domain d as @domains[d], unless that is 0. */
void xp_progress_keep_part(struct xp_progress *progress, const uint32_t *domains);

/** Give @callback even readings of @merged, in which each domain has one vCPU. */
void xp_progress_tell(struct xp_progress *progress, const struct xp_recording *merged,
                      xp_progress_callback *callback, void *context);

// SPDX-License-Identifier: GPL-3.0-or-later
// Putting the sampler into a running Xen as a live patch, and taking it out again.
#pragma once

#include "coordinator/xen/host.h"

/** Apply the payload at @path, until xp_livepatch_unload(). */
XP_RESULT xp_livepatch_load(const struct xp_host *host, const char *path);
/** Take out the sampler's payload, whoever loaded it. XP_ERR_NOT_FOUND if there is none. */
XP_RESULT xp_livepatch_unload(const struct xp_host *host);

#define XP_GUARD_ACTION "guard"
/** What `sampler guard` does: wait until the session has ended, and unload its payload. */
XP_RESULT xp_livepatch_guard(void);

/** Load the payload for a session or `stat`, if Xen has no sampler and a payload has been built. */
XP_RESULT xp_livepatch_begin_session(const struct xp_host *host);
/** Unload a payload that was loaded so, unless another still uses it. A failure is only printed. */
void xp_livepatch_end_session(const struct xp_host *host);

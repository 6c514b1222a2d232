// SPDX-License-Identifier: GPL-3.0-or-later
// Checking the user's lists against the running domains, before anything on the host is changed.
#pragma once

#include "coordinator/domains/selection.h"
#include "coordinator/session/signals.h"
#include "coordinator/xen/handle.h"

/** Waits a few seconds for a xenstored that is late, unless a signal comes. */
XP_RESULT xp_preflight(const struct xp_host *host, const struct xp_options *options,
                       struct xp_signals *signals, struct xp_lists **out);

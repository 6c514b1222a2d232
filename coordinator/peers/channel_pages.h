// SPDX-License-Identifier: GPL-3.0-or-later
// The pages of dom0 from which each guest's agent copies its questions.
#pragma once

#include "coordinator/xen/host.h"

struct xenprof_channel;

/** The pages for @domid, which has one channel at a time. */
XP_RESULT xp_channel_pages_get(const struct xp_host *host, uint32_t domid,
                               struct xenprof_channel **out);
/** Wipe them, which ends the connection. */
void xp_channel_pages_put(const struct xp_host *host, const struct xenprof_channel *header);

// SPDX-License-Identifier: GPL-3.0-or-later
// The domains' time, by Xen's accounting.
#pragma once

#include "coordinator/domains/domains.h"

/** Record the time used since the last call. The first call sets the baseline. */
XP_RESULT xp_domains_account(struct xp_domains *domains);
/** What the last call read. */
const xp_runstates *xp_domains_runstates(const struct xp_domains *domains);
uint64_t xp_domain_running_ns(const struct xp_live_domain *domain);

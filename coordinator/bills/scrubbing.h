// SPDX-License-Identifier: GPL-3.0-or-later
// Whose pages an idle CPU is scrubbing, estimated from the guests that were destroyed lately.
#pragma once

#include "coordinator/bills/clients.h"
#include "coordinator/naming/sites.h"
#include "coordinator/xen/host.h"

/** All zeros is its start. */
struct xp_scrubbing {
	uint64_t listed_ns; // on the monotonic clock
	uint64_t last_ns;   // the time of the latest sample
	uint32_t fraction;
};

bool xp_is_scrubbing(const struct xp_symtab *xen, const struct xp_unwound *unwound);
/** The guest that pays for such a sample, which stands for @length_ns; or NULL. */
struct xp_live_domain *xp_scrubbing_payer(struct xp_scrubbing *scrubbing,
                                          const struct xp_host *host, xp_clients *clients,
                                          uint64_t time_ns, uint64_t length_ns);

// SPDX-License-Identifier: GPL-3.0-or-later
// Whom xenstored and xenconsoled work for, estimated from how far they read in each guest's ring.
#pragma once

#include "coordinator/bills/clients.h"
#include "coordinator/xen/host.h"

/** What Linux has counted of a process's read() calls. */
struct xp_reads {
	uint64_t calls, bytes;
};

struct xp_ring_daemon {
	enum xp_ring_kind kind;
	uint32_t pid; // or 0
	struct xp_reads reads;
	uint64_t shares_ns, searched_ns; // on the monotonic clock
	uint32_t fraction;
};

/** Find the daemon's process, and count from now. */
void xp_ring_daemon_find(struct xp_ring_daemon *daemon);
/** Count from now for a guest that was there before the session. */
void xp_ring_client_begin(const struct xp_host *host, struct xp_client *client);
/** The guest that pays for a sample of the daemon's that was taken lately, or NULL. */
struct xp_live_domain *xp_ring_daemon_payer(struct xp_ring_daemon *daemon,
                                            const struct xp_host *host, xp_clients *clients);

/** The part of a daemon's time that is for @bytes of all rings' @all_bytes, while it made @reads.
 */
double xp_ring_share(enum xp_ring_kind kind, uint64_t bytes, uint64_t all_bytes,
                     struct xp_reads reads);

// SPDX-License-Identifier: GPL-3.0-or-later
// The guests that dom0's daemons and Xen may be working for. Only this folder includes this.
#pragma once

#include "coordinator/domains/domain.h"

enum xp_ring_kind {
	XP_RING_STORE,
	XP_RING_CONSOLE,
	XP_NR_RING_KINDS
};

struct xp_client {
	struct xp_live_domain *domain;
	uint32_t consumed[XP_NR_RING_KINDS]; // the daemon's index in each ring, when last read
	double share[XP_NR_RING_KINDS];      // of the daemon's time, before that reading
	bool is_destroyed;
	uint64_t scrub_ns; // the most that may still be billed for its pages
};

typedef XP_ARRAY(struct xp_client) xp_clients;

/** The next of a sequence that spreads evenly over [0, 1), so that few samples keep the shares. */
static inline double xp_next_fraction(uint32_t *state)
{
	*state += 0x9e3779b9;
	return *state / 4294967296.0;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Reading one CPU's rings, and pairing each sample with its capture.
#pragma once

#include "coordinator/sources/source.h"

#include "abi/control.h"

/** Each ring is mapped twice in a row, so no record wraps. */
struct xp_ring {
	uint32_t cpu;
	struct xenprof_ring_header *header;
	char *samples; // a drain completes them in place
	const char *captures;
	const struct xenprof_stint *stints; // mapped once, as no stint wraps
	uint32_t sample_bytes, capture_bytes, stint_bytes;
};

/** Hand over every sample whose capture is settled, and give the room back to Xen. */
XP_RESULT xp_ring_drain(const struct xp_ring *ring, xp_sample_fn *take, void *context);
XP_RESULT xp_ring_drain_stints(const struct xp_ring *ring, xp_stints_fn *take, void *context);

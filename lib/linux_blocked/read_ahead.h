// SPDX-License-Identifier: GPL-3.0-or-later
// A view of a guest's memory for a job that reads much the same frames each time. One request for
// them all costs a tenth of a request for each, and sees the guest at nearly one moment.
#pragma once

#include "lib/guest/memory.h"

#define XP_READ_AHEAD_FRAMES 64

/** It must not move once it is initialised. */
struct xp_read_ahead {
	struct xp_guest_memory *memory; // the view
	bool learns;                    // whether the frames now read will be wanted again
	bool has_failed;                // in this round. Those frames read as zeros

	struct xp_guest_memory *source;
	size_t count, nr_loaded;
	size_t nr_read; // in this round
	struct xp_guest_page pages[XP_READ_AHEAD_FRAMES];
	uint8_t unused_rounds[XP_READ_AHEAD_FRAMES];
	uint8_t *bytes;
};

/** All reading counts against the allowance of @source. */
void xp_read_ahead_init(struct xp_read_ahead *view, struct xp_guest_memory *source);
void xp_read_ahead_clear(struct xp_read_ahead *view);
/** Forget all contents, and read afresh the frames that the last few rounds used. */
void xp_read_ahead_begin(struct xp_read_ahead *view);

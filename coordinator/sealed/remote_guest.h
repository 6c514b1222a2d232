// SPDX-License-Identifier: GPL-3.0-or-later
// In a worker: its guest, by way of requests to the reader.
#pragma once

#include "coordinator/sealed/requests.h"

/** Set the first two; the rest starts as zeros. It lasts as long as the process. */
struct xp_remote_guest {
	int socket;
	uint64_t hash_seed;

	struct xp_guest guest;
	bool is_gone; // as of the last request. Its memory then has no allowance
	const uint8_t *window;
	uint64_t batch_frames, quiet_batches;
	uint64_t trim_ns; // when to give back the pages of the last large batch, or 0
	uint8_t *roots;   // the vCPU's top page tables as they were, until the look is over
};

/** Fill in the guest. XP_ERR_NOT_FOUND means that it runs no kernel yet. */
XP_RESULT xp_remote_guest_open(struct xp_remote_guest *remote, pid_t pid);
/** From now on every frame is read as it is. */
void xp_remote_guest_end_look(struct xp_remote_guest *remote);
/** A batch of samples follows. */
void xp_remote_guest_refresh(struct xp_remote_guest *remote);

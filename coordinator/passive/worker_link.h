// SPDX-License-Identifier: GPL-3.0-or-later
// A worker's end of its socket to the coordinator, on which it may block.
#pragma once

#include "lib/blocked/survey.h"

/** Set the socket; the rest starts as zeros. */
struct xp_worker_link {
	int socket;
	struct xp_wire replies;
	struct xp_survey *survey; // that goes on while it waits, or NULL
	uint64_t latest_ns;       // of the samples in the batches that have come
};

/** Act on a message from the coordinator. False after STOP, or for one that makes no sense. */
typedef bool xp_message_handler(void *context, const struct xp_message *message);

/** Send HELLO. */
void xp_worker_link_greet(struct xp_worker_link *link);
/** Send the queued replies. False if the coordinator has gone. */
bool xp_worker_link_flush(struct xp_worker_link *link);
/** Handle messages and send their replies until either side is done, and release the buffers. */
void xp_worker_link_run(struct xp_worker_link *link, xp_message_handler *handle, void *context);

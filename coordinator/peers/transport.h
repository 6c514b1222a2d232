// SPDX-License-Identifier: GPL-3.0-or-later
// Messages to and from a peer, over a channel that never blocks.
#pragma once

#include "coordinator/peers/channel.h"
#include "lib/protocol/batches.h"
#include "lib/protocol/stack_changes.h"

#define XP_TRANSPORT_BATCH_BYTES ((size_t)64 * 1024)

/** Set the channel; the rest starts as zeros. */
struct xp_transport {
	struct xp_channel channel;
	struct xp_wire in, out;
	size_t flush_at;       // the size of @out at which to try the channel again
	bool is_urgent;        // what has been sent is worth waking the peer for
	bool is_due;           // it is to be read now, which a guest may be about to do unasked
	uint64_t notified_ns;  // when a guest last was
	bool may_open_batches; // the peer takes them, and has yet to be given their memory
	struct xp_batches batches;
	struct xp_stack_windows *windows; // NULL unless the peer takes a stack's changes
};

/** Close the channel, and release the buffers. */
void xp_transport_close(struct xp_transport *transport);

/** Queue an urgent message. */
void xp_transport_send(struct xp_transport *transport, uint32_t type, const void *body,
                       size_t body_size, const void *tail, size_t tail_size);
/** Send a question, with @capture unless that is NULL. It is not urgent. */
void xp_transport_send_question(struct xp_transport *transport,
                                const struct xenprof_question *question,
                                const struct xenprof_capture *capture);
/** Wake the peer with what the channel takes, if that is urgent or a guest's ring is full. */
void xp_transport_flush(struct xp_transport *transport);

/** Add a batch to @in. Returns its size, or -1 once the peer is gone. */
ssize_t xp_transport_receive(struct xp_transport *transport);

static inline size_t xp_transport_unsent(const struct xp_transport *transport)
{
	return xp_wire_size(&transport->out);
}

/** All that we hold for the peer. */
static inline size_t xp_transport_backlog(const struct xp_transport *transport)
{
	return xp_transport_unsent(transport) + transport->batches.used;
}

/** A guest's agent wakes us through xenstore, and not by a descriptor. */
static inline bool xp_transport_is_shared(const struct xp_transport *transport)
{
	return transport->channel.side;
}

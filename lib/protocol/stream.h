// SPDX-License-Identifier: GPL-3.0-or-later
// One side of a byte stream that never blocks: a socket, or the granted pages of abi/channel.h.
#pragma once

#include <sys/types.h>

#include "lib/util/base.h"

#include "abi/channel.h"

#define XP_CHANNEL_PAGE_BYTES 4096
// A notification costs both sides and xenstored as much as a hundred samples. So an agent also
// reads its ring unasked: this long after each whole second since it was last notified.
#define XP_UNASKED_READ_DELAY_NS (60 * XP_NS_PER_MS)

struct xp_shared_side {
	struct xenprof_channel *header; // our own pages, with ring_pages set
	/** Copy from @offset in the peer's pages, of which the header is the first. */
	bool (*copy)(const struct xp_shared_side *side, size_t offset, void *bytes, size_t size);
	void *copier; // for @copy, as are these two
	uint32_t peer_domid;
	struct xenprof_channel peer; // as last seen, and checked

	uint32_t cons, prod, announced_prod;
	uint32_t stalls, stalled_prod, seen_stalls;
	bool is_connected, is_peer_gone;
	bool must_notify; // the caller clears it
};

/** Start our pages afresh. They can be written before there is a peer. */
void xp_stream_begin(struct xp_shared_side *side, uint64_t nonce);
/** Read the peer's header. False if it is not there, or is another connection's. */
bool xp_stream_connect(struct xp_shared_side *side);
/** Say that we write no more. Returns whether the peer has yet to read what we wrote. */
bool xp_stream_close(struct xp_shared_side *side);

/** Each uses @socket if @side is NULL, and returns the bytes moved, or -1 once the peer is gone. */
ssize_t xp_stream_read(struct xp_shared_side *side, int socket, void *bytes, size_t size);
ssize_t xp_stream_write(struct xp_shared_side *side, int socket, const void *bytes, size_t size);
/** Set must_notify if more was written. Notifying is slow, so a write sets it only when full. */
void xp_stream_announce(struct xp_shared_side *side);

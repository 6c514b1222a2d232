// SPDX-License-Identifier: GPL-3.0-or-later
// Messages to and from a peer, over a channel that never blocks.
#include "coordinator/peers/transport.h"

#include <string.h>

#include "lib/protocol/stream.h"

#define MAX_UNNOTIFIED_NS (20 * XP_NS_PER_S) // as the two clocks may drift apart
#define LARGE_BATCH_BYTES (4U << 20)         // on which a worker may as well start

void xp_transport_close(struct xp_transport *transport)
{
	xp_channel_close(&transport->channel);
	xp_wire_clear(&transport->in);
	xp_wire_clear(&transport->out);
	xp_batches_close(&transport->batches);
	free(XP_TAKE(transport->windows));
}

void xp_transport_send(struct xp_transport *transport, uint32_t type, const void *body,
                       size_t body_size, const void *tail, size_t tail_size)
{
	xp_batches_announce(&transport->batches, &transport->out);
	xp_wire_put(&transport->out, type, body, body_size, tail, tail_size);
	transport->is_urgent = true;
}

/** A peer that has gone takes nothing, and is found out when we read. */
static size_t write_some(struct xp_transport *transport, const void *bytes, size_t size)
{
	const ssize_t written =
		xp_stream_write(transport->channel.side, transport->channel.fd, bytes, size);

	return XP_MAX(written, 0);
}

static void write_queued(struct xp_transport *transport)
{
	struct xp_wire *out = &transport->out;

	xp_batches_announce(&transport->batches, out);
	for (size_t written = 1; written && xp_wire_size(out);) {
		written = write_some(transport, xp_wire_data(out), xp_wire_size(out));
		xp_wire_consume(out, written);
	}
	transport->flush_at = xp_wire_size(out) + XP_TRANSPORT_BATCH_BYTES;
}

/** Shared pages take no system call, so bytes go straight there. A socket is sent batches. */
static void put(struct xp_transport *transport, const char *bytes, size_t size)
{
	const size_t written = xp_transport_is_shared(transport) && !xp_transport_unsent(transport)
	                               ? write_some(transport, bytes, size)
	                               : 0;

	if (written == size)
		return;
	memcpy(xp_wire_reserve(&transport->out, size - written), bytes + written, size - written);
	xp_wire_commit(&transport->out, size - written);
}

/** Returns false if the question has yet to be sent. */
static bool put_changes(struct xp_transport *transport, const struct xenprof_question *question,
                        const struct xenprof_capture *capture)
{
	struct xp_stack_changes changes;

	if (!transport->windows || !capture ||
	    !xp_stack_changes_find(transport->windows, capture, &changes))
		return false;
	const struct {
		struct xenprof_message header;
		struct xenprof_changes changes;
		struct xenprof_question question;
	} head = {
		.header = { .type = XENPROF_MSG_CHANGES,
		            .size = sizeof(head) + changes.kept + changes.block_bytes },
		.changes = changes.head,
		.question = *question,
	};

	put(transport, (const char *)&head, sizeof(head));
	put(transport, (const char *)capture, changes.kept);
	put(transport, (const char *)changes.blocks, changes.block_bytes);
	return true;
}

static void put_in_order(struct xp_transport *transport, const void *head, size_t head_size,
                         const struct xenprof_question *question,
                         const struct xenprof_capture *capture)
{
	xp_batches_announce(&transport->batches, &transport->out);
	if (put_changes(transport, question, capture))
		return;
	put(transport, head, head_size);
	if (capture)
		put(transport, (const char *)capture, capture->size);
}

void xp_transport_send_question(struct xp_transport *transport,
                                const struct xenprof_question *question,
                                const struct xenprof_capture *capture)
{
	// Both this and a capture are multiples of 8 bytes, so there is no padding.
	const struct {
		struct xenprof_message header;
		struct xenprof_question question;
	} head = {
		.header = { .type = XENPROF_MSG_SAMPLE,
		            .size = sizeof(head) + (capture ? capture->size : 0) },
		.question = *question,
	};
	struct xp_batches *batches = &transport->batches;

	// Questions without captures are too small to be worth the memory.
	if (transport->may_open_batches && capture && !xp_transport_unsent(transport)) {
		transport->may_open_batches = false;
		xp_batches_open(batches, transport->channel.fd);
	}
	char *room = xp_batches_add(batches, question, head.header.size);

	if (!room)
		put_in_order(transport, &head, sizeof(head), question, capture);
	else if (capture)
		memcpy(mempcpy(room, &head, sizeof(head)), capture, capture->size);
	else
		memcpy(room, &head, sizeof(head));
	if (xp_transport_unsent(transport) >
	            XP_MAX(transport->flush_at, XP_TRANSPORT_BATCH_BYTES) ||
	    batches->used - batches->announced > LARGE_BATCH_BYTES) {
		write_queued(transport);
		// That has woken a child, which may as well have the rest.
		transport->is_urgent |= !xp_transport_is_shared(transport);
	}
}

static bool guest_is_about_to_read(const struct xp_transport *transport)
{
	const uint64_t since_ns = xp_monotonic_ns() - transport->notified_ns;

	return since_ns >= XP_NS_PER_S && since_ns < MAX_UNNOTIFIED_NS &&
	       since_ns % XP_NS_PER_S < XP_UNASKED_READ_DELAY_NS * 3 / 4;
}

static void flush_shared(struct xp_transport *transport, struct xp_shared_side *side)
{
	write_queued(transport);
	// A notification is a round trip to xenstored, so questions wait for one that is needed.
	if (side->prod != side->announced_prod &&
	    (transport->is_urgent || xp_transport_unsent(transport) ||
	     (transport->is_due && !guest_is_about_to_read(transport)))) {
		xp_stream_announce(side);
		transport->is_urgent = xp_transport_unsent(transport);
	}
	if (side->must_notify)
		transport->notified_ns = xp_monotonic_ns();
	xp_channel_notify(&transport->channel);
}

void xp_transport_flush(struct xp_transport *transport)
{
	if (transport->channel.side) {
		flush_shared(transport, transport->channel.side);
	} else if (transport->is_urgent || transport->is_due) {
		write_queued(transport);
		transport->is_urgent = xp_transport_unsent(transport);
	}
	transport->is_due = false;
}

ssize_t xp_transport_receive(struct xp_transport *transport)
{
	struct xp_wire *in = &transport->in;
	const ssize_t size = xp_stream_read(transport->channel.side, transport->channel.fd,
	                                    xp_wire_reserve(in, XP_TRANSPORT_BATCH_BYTES),
	                                    XP_TRANSPORT_BATCH_BYTES);

	if (size > 0)
		xp_wire_commit(in, size);
	else if (!xp_wire_size(in))
		xp_wire_clear(in); // so that the next peer reads into the same memory
	return size;
}

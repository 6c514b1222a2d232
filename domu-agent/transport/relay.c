// SPDX-License-Identifier: GPL-3.0-or-later
// The loop of a guest's root process. Xenstore and grants are too powerful for the parser to hold.
#include "domu-agent/transport/relay.h"

#include <poll.h>

#include "lib/protocol/grants.h"
#include "lib/protocol/wire.h"

#define READ_BYTES (XENPROF_ANSWER_PAGES * XP_CHANNEL_PAGE_BYTES)
#define WAIT_WHILE_NOTIFYING_NS (50 * XP_NS_PER_MS)

struct peer {
	bool is_readable, is_gone;
};

struct traffic {
	struct peer dom0, parser;
	struct xp_wire answers; // that dom0 has no room for yet
	uint64_t read_due_ns;   // see XP_UNASKED_READ_DELAY_NS
	bool is_notified;       // it was dom0 that asked for the last reading
	bool is_awaited; // dom0 notified us of the last questions, and so waits for their answers
};

/** When the ring is full, the rest waits until the parser's answers wake us. */
static void forward_questions(const struct xp_relay *relay, struct traffic *traffic)
{
	struct peer *dom0 = &traffic->dom0;
	struct xp_question_ring *ring = relay->parser->questions;
	bool has_forwarded = false;

	while (dom0->is_readable) {
		size_t room;
		void *bytes = xp_question_ring_reserve(ring, &room);

		if (!room)
			break;
		const ssize_t got = xp_stream_read(relay->uplink->side, -1, bytes, room);

		xp_question_ring_commit(ring, XP_MAX(got, 0));
		has_forwarded |= got > 0;
		*dom0 = (struct peer){ .is_readable = got == (ssize_t)room, .is_gone = got < 0 };
	}
	if (!has_forwarded)
		return;
	traffic->is_awaited = traffic->is_notified;
	xp_parser_wake(relay->parser);
}

static void forward_answers(const struct xp_relay *relay, struct peer *parser, struct xp_wire *wire)
{
	if (!xp_wire_size(wire) && parser->is_readable) {
		const ssize_t got = xp_stream_read(NULL, relay->parser->socket,
		                                   xp_wire_reserve(wire, READ_BYTES), READ_BYTES);

		xp_wire_commit(wire, XP_MAX(got, 0));
		*parser = (struct peer){ .is_gone = got < 0 };
	}
	if (!xp_wire_size(wire))
		return;
	const ssize_t sent =
		xp_stream_write(relay->uplink->side, -1, xp_wire_data(wire), xp_wire_size(wire));

	xp_wire_consume(wire, sent < 0 ? xp_wire_size(wire) : (size_t)sent);
}

/** Returns false when the relay is to end. */
static bool await_traffic(const struct xp_relay *relay, struct traffic *traffic)
{
	enum {
		DOM0,
		PARSER,
		REQUESTS,
		SIGNALS,
		WATCH,
		XENBUS,
		NR_FDS
	};
	struct xp_uplink *uplink = relay->uplink;

	if (traffic->is_awaited)
		xp_stream_announce(uplink->side);
	xp_uplink_notify(uplink);
	struct pollfd fds[NR_FDS] = {
		[DOM0].fd = uplink->fd,
		[PARSER].fd = xp_wire_size(&traffic->answers) ? -1 : relay->parser->socket,
		[REQUESTS].fd = xp_sandbox_fd(relay->parser->sandbox),
		[SIGNALS].fd = relay->signals,
		[WATCH].fd = relay->watch,
		[XENBUS].fd = uplink->is_notifying ? uplink->xenbus : -1,
	};
	const uint64_t end_ns = uplink->is_notifying ? xp_monotonic_ns() + WAIT_WHILE_NOTIFYING_NS
	                                             : traffic->read_due_ns;
	int wait_ms, ready;

	for (size_t i = 0; i < NR_FDS; i++)
		fds[i].events = POLLIN;
	// Requests come in long runs, which need nothing else of this loop.
	do {
		wait_ms = xp_ms_until(end_ns, xp_monotonic_ns());
		ready = poll(fds, NR_FDS, wait_ms);
		if (fds[REQUESTS].revents && !xp_sandbox_serve(relay->parser->sandbox))
			fds[REQUESTS].fd = -1;
	} while (wait_ms && ready == 1 && fds[REQUESTS].revents);
	if (fds[DOM0].revents)
		xp_uplink_acknowledge(uplink);
	const uint64_t now_ns = xp_monotonic_ns();

	if (fds[DOM0].revents || now_ns >= traffic->read_due_ns) {
		traffic->is_notified = fds[DOM0].revents;
		traffic->read_due_ns =
			XP_NS_PER_S +
			(traffic->is_notified
		                 ? now_ns + XP_UNASKED_READ_DELAY_NS
		                 : now_ns - (now_ns - traffic->read_due_ns) % XP_NS_PER_S);
		traffic->dom0.is_readable = true;
	}
	traffic->is_awaited |= fds[DOM0].revents;
	traffic->dom0.is_readable |= !ready;
	traffic->parser.is_readable |= fds[PARSER].revents;
	return !fds[SIGNALS].revents && !(fds[WATCH].revents && relay->is_broken(relay->context));
}

void xp_relay(const struct xp_relay *relay)
{
	struct traffic traffic = { .dom0.is_readable = true,
		                   .is_notified = true,
		                   .is_awaited = true };

	xp_question_ring_prefault(relay->parser->questions, true);
	xp_parser_wake(relay->parser);
	do {
		forward_questions(relay, &traffic);
		forward_answers(relay, &traffic.parser, &traffic.answers);
	} while (!traffic.dom0.is_gone && !traffic.parser.is_gone &&
	         await_traffic(relay, &traffic));
	xp_wire_clear(&traffic.answers);
}

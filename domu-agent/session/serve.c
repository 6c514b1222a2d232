// SPDX-License-Identifier: GPL-3.0-or-later
// A session's event loop. It never waits on the peer without a deadline.
#include "domu-agent/session/serve.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include "domu-agent/session/exchange.h"
#include "lib/protocol/batches.h"
#include "lib/protocol/stream.h"

#define READ_BYTES (1024 * 1024)
#define MAX_UNSENT_BYTES (1024 * 1024)
// Each wait counts as this much silence at most, so that a paused domain does not time out.
#define WAIT_NS (3 * XP_NS_PER_S)
#define ASK_AFTER_NS (10 * XP_NS_PER_S)
#define GIVE_UP_AFTER_NS (60 * XP_NS_PER_S)

struct traffic {
	bool has_moved, is_closed;
};

/** Where the peer's messages come from. */
struct input {
	int socket;
	struct xp_question_ring *ring; // or NULL
	struct xp_wire received;       // if there is no ring
	const char **batches; // where to put the memory that may come on the socket, or NULL
};

/** As xp_stream_read(). */
static ssize_t read_socket(const struct input *input, void *bytes)
{
	if (!input->batches)
		return xp_stream_read(NULL, input->socket, bytes, READ_BYTES);
	const ssize_t got = xp_batches_read(input->socket, bytes, READ_BYTES, input->batches);

	return got < 0 && errno == EAGAIN ? 0 : got ?: -1;
}

/** The bytes that have come and are not yet consumed. */
static const void *receive(struct input *input, size_t *size, struct traffic *traffic)
{
	char wakeups[256];
	struct xp_wire *wire = &input->received;
	const ssize_t got = input->ring
	                            ? xp_stream_read(NULL, input->socket, wakeups, sizeof(wakeups))
	                            : read_socket(input, xp_wire_reserve(wire, READ_BYTES));

	traffic->has_moved |= got > 0;
	traffic->is_closed |= got < 0;
	// The socket is read first, so that no wake-up is taken without its questions.
	if (input->ring)
		return xp_question_ring_peek(input->ring, size);
	xp_wire_commit(wire, XP_MAX(got, 0));
	*size = xp_wire_size(wire);
	return xp_wire_data(wire);
}

static void consume(struct input *input, size_t size)
{
	if (input->ring)
		xp_question_ring_consume(input->ring, size);
	else
		xp_wire_consume(&input->received, size);
}

static void transmit(int socket, struct xp_wire *out, struct traffic *traffic)
{
	if (!xp_wire_size(out))
		return;
	const ssize_t size = xp_stream_write(NULL, socket, xp_wire_data(out), xp_wire_size(out));

	// What the peer sent before it left is still to be read, for the agent's own recording.
	xp_wire_consume(out, size < 0 ? xp_wire_size(out) : (size_t)size);
	traffic->has_moved |= size > 0 && xp_wire_size(out);
}

static struct xp_error *run(struct input *input, struct xp_exchange *exchange)
{
	const int socket = input->socket;

	for (uint64_t silence = 0, last = xp_monotonic_ns(); silence < GIVE_UP_AFTER_NS;) {
		const bool reads =
			!exchange->has_stopped && xp_wire_size(&exchange->out) < MAX_UNSENT_BYTES;
		struct traffic traffic = { 0 };
		size_t size = 0, used;
		const void *bytes = reads ? receive(input, &size, &traffic) : NULL;

		XP_TRY(xp_exchange_run(exchange, bytes, size, &used));
		consume(input, used);
		transmit(socket, &exchange->out, &traffic);
		const bool writes = xp_wire_size(&exchange->out);

		if (traffic.is_closed || (exchange->has_stopped && !writes))
			return NULL;
		struct pollfd fds[] = {
			{ .fd = socket, .events = (reads ? POLLIN : 0) | (writes ? POLLOUT : 0) },
			{ .fd = exchange->describer.sideband->fd, .events = POLLIN },
		};

		if (xp_survey_poll(exchange->survey, fds, XP_COUNT(fds),
		                   reads || writes ? WAIT_NS / XP_NS_PER_MS : 0) < 0 &&
		    errno != EINTR)
			return xp_error_os("cannot wait for dom0");
		const uint64_t now = xp_monotonic_ns();

		silence = traffic.has_moved ? 0 : silence + XP_MIN(now - last, WAIT_NS);
		last = now;
		if (silence >= ASK_AFTER_NS)
			xp_exchange_ask_time(exchange);
	}
	xp_say("dom0 has stopped answering, so this session is over");
	return NULL;
}

struct xp_error *xp_serve(struct xp_live_kernel *kernel, const char *output,
                          enum xp_sampler sampler, int socket, struct xp_question_ring *questions)
{
	XP_AUTO(xp_exchange) exchange = NULL;
	struct input input = { .socket = socket, .ring = questions };

	XP_TRY(xp_exchange_new(kernel, output, sampler, &exchange));
	exchange->is_local = !questions;
	if (sampler != XP_BY_XEN) {
		input.batches = &exchange->batches;
		fcntl(socket, F_SETFL, O_NONBLOCK);
	}
	transmit(socket, &exchange->out, &(struct traffic){ 0 });
	xp_exchange_prepare(exchange);
	struct xp_error *error = run(&input, exchange);
	XP_AUTO(xp_error) unfinished = xp_exchange_finish(exchange, NULL);

	xp_wire_clear(&input.received);
	return error ?: XP_TAKE(unfinished);
}

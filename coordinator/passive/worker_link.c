// SPDX-License-Identifier: GPL-3.0-or-later
// A worker's end of its socket to the coordinator.
#include "coordinator/passive/worker_link.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/protocol/batches.h"

#define READ_BYTES (128 * 1024)

bool xp_worker_link_flush(struct xp_worker_link *link)
{
	struct xp_wire *wire = &link->replies;

	while (xp_wire_size(wire)) {
		const ssize_t size =
			send(link->socket, xp_wire_data(wire), xp_wire_size(wire), MSG_NOSIGNAL);

		if (size < 0 && errno != EINTR)
			return false;
		xp_wire_consume(wire, XP_MAX(size, 0));
	}
	return true;
}

void xp_worker_link_greet(struct xp_worker_link *link)
{
	const struct xenprof_hello hello = { .version = XENPROF_AGENT_VERSION };

	xp_wire_put(&link->replies, XENPROF_MSG_HELLO, &hello, sizeof(hello), NULL, 0);
	xp_wire_put(&link->replies, XENPROF_MSG_TAKES_BATCHES, NULL, 0, NULL, 0);
	xp_worker_link_flush(link);
}

struct reader {
	struct xp_worker_link *link;
	xp_message_handler *handle;
	void *context;
	const char *shared; // the memory of batches, or NULL
};

static bool handle_batch(const struct reader *reader, const struct xenprof_batch *batch)
{
	struct xp_message message;

	if (!batch || !reader->shared)
		return false;
	const char *bytes = reader->shared + batch->offset;
	const size_t size = batch->size;

	reader->link->latest_ns = batch->latest_ns;
	for (size_t done = 0; done < size; done += xp_message_span(&message)) {
		XP_AUTO(xp_error)
		error = xp_message_parse(bytes + done, size - done, XENPROF_MAX_QUESTION_BYTES,
		                         &message);

		if (!message.body || !reader->handle(reader->context, &message))
			return false;
	}
	return true;
}

static bool handle_all(const struct reader *reader, struct xp_wire *questions)
{
	for (struct xp_message message;;) {
		XP_AUTO(xp_error)
		error = xp_wire_take(questions, XENPROF_MAX_QUESTION_BYTES, &message);

		if (error || !message.body)
			return !error;
		if (!(message.type == XENPROF_MSG_BATCH
		              ? handle_batch(reader, xp_batch_of(&message))
		              : reader->handle(reader->context, &message)))
			return false;
	}
}

void xp_worker_link_run(struct xp_worker_link *link, xp_message_handler *handle, void *context)
{
	struct reader reader = { .link = link, .handle = handle, .context = context };
	struct xp_wire questions = { 0 };

	for (bool going = true; xp_worker_link_flush(link) && going;) {
		struct pollfd input = { .fd = link->socket, .events = POLLIN };

		if (link->survey && !xp_survey_poll(link->survey, &input, 1, -1))
			continue;
		const ssize_t size =
			xp_batches_read(link->socket, xp_wire_reserve(&questions, READ_BYTES),
		                        READ_BYTES, &reader.shared);

		if (size <= 0)
			break;
		xp_wire_commit(&questions, size);
		going = handle_all(&reader, &questions);
	}
	xp_wire_clear(&questions);
	xp_wire_clear(&link->replies);
}

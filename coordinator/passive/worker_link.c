// SPDX-License-Identifier: GPL-3.0-or-later
// A worker's end of its socket to the coordinator.
#include "coordinator/passive/worker_link.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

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
	xp_worker_link_flush(link);
}

static bool handle_all(struct xp_wire *questions, xp_message_handler *handle, void *context)
{
	for (struct xp_message message;;) {
		XP_AUTO(xp_error)
		error = xp_wire_take(questions, XENPROF_MAX_QUESTION_BYTES, &message);

		if (error || !message.body)
			return !error;
		if (!handle(context, &message))
			return false;
	}
}

void xp_worker_link_run(struct xp_worker_link *link, xp_message_handler *handle, void *context)
{
	struct xp_wire questions = { 0 };

	for (bool going = true; xp_worker_link_flush(link) && going;) {
		struct pollfd input = { .fd = link->socket, .events = POLLIN };

		if (link->survey && !xp_survey_poll(link->survey, &input, 1, -1))
			continue;
		const ssize_t size =
			read(link->socket, xp_wire_reserve(&questions, READ_BYTES), READ_BYTES);

		if (size <= 0)
			break;
		xp_wire_commit(&questions, size);
		going = handle_all(&questions, handle, context);
	}
	xp_wire_clear(&questions);
	xp_wire_clear(&link->replies);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// An agent that misbehaves in the way that its argument names, for one session. "spy" behaves, and
// prints what it was sent as JSON; it looks for the SECRET that only another domain holds.
// build: domu-agent/transport/uplink.c build/libxenprof.a -lunistring -lxenstore -lxengnttab -lxentoollog
#include <err.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "domu-agent/transport/uplink.h"
#include "lib/protocol/wire.h"

#define RING_BYTES (256 * 1024)
#define XEN_START 0xffff800000000000
#define XEN_END 0xffff880000000000

static struct xp_uplink uplink;
static struct xp_wire in, out;

static void await_notification(void)
{
	xp_stream_announce(uplink.side);
	xp_uplink_notify(&uplink);
	poll(&(struct pollfd){ .fd = uplink.fd, .events = POLLIN }, 1, 1000);
	xp_uplink_acknowledge(&uplink);
}

static void flush(void)
{
	while (xp_wire_size(&out)) {
		const ssize_t sent =
			xp_stream_write(uplink.side, -1, xp_wire_data(&out), xp_wire_size(&out));

		if (sent < 0)
			errx(0, "dropped");
		if (!sent)
			await_notification();
		xp_wire_consume(&out, sent);
	}
}

static void send(uint32_t type, const void *body, size_t size)
{
	xp_wire_put(&out, type, body, size, NULL, 0);
	flush();
}

static struct xp_message receive(void)
{
	struct xp_message message;

	while (!xp_wire_take(&in, XENPROF_MAX_QUESTION_BYTES, &message) && !message.body) {
		const ssize_t got = xp_stream_read(uplink.side, -1,
		                                   xp_wire_reserve(&in, RING_BYTES), RING_BYTES);

		if (got < 0)
			errx(0, "dropped");
		if (!got)
			await_notification();
		xp_wire_commit(&in, got);
	}
	return message;
}

static uint64_t next_question(void)
{
	for (;;) {
		const struct xp_message message = receive();

		if (message.type == XENPROF_MSG_SAMPLE)
			return ((const struct xenprof_question *)message.body)->id;
	}
}

static void announce(void)
{
	struct xs_handle *store = xs_open(0);
	XP_AUTO_FREE char *token = xp_format("%u", arc4random());

	if (!store || xp_error_report(xp_uplink_listen(store, &uplink)))
		errx(1, "cannot offer a channel");
	// With context pages that are not its own.
	send(XENPROF_MSG_HELLO,
	     &(struct xenprof_hello){ .version = XENPROF_AGENT_VERSION,
	                              .nr_context_pages = 2,
	                              .context_gfns = { 1, ~0ULL } },
	     sizeof(struct xenprof_hello));
	xs_write(store, XBT_NULL, XENPROF_KEY_AGENT, token, strlen(token));
}

static void spy(void)
{
	// Not an argument, which would put it on our own stacks.
	static const char secret[] = "only-web-knows-this";
	uint64_t questions = 0, in_xen = 0, xen_addresses = 0, secrets = 0, foreign_work = 0;

	for (struct xp_message message; (message = receive()).type != XENPROF_MSG_STOP;) {
		const struct xenprof_question *question = message.body;
		const struct xenprof_capture *capture = (const void *)(question + 1);

		if (message.type != XENPROF_MSG_SAMPLE)
			continue;
		questions++;
		in_xen += question->layer == XENPROF_LAYER_XEN;
		foreign_work += !XENPROF_CAUSE_IS_DOMAINS(question->cause.kind);
		xen_addresses += question->ip >= XEN_START && question->ip < XEN_END;
		for (int i = 0; message.size > sizeof(*question) && i < XENPROF_NR_REGS; i++)
			xen_addresses += capture->regs[i] >> 40 == 0xffff82 ||
			                 capture->regs[i] >> 40 == 0xffff83;
		secrets += memmem(message.body, message.size, secret, strlen(secret)) != NULL;
		send(XENPROF_MSG_ANSWER, &(struct xenprof_answer){ .id = question->id },
		     sizeof(struct xenprof_answer));
	}
	printf("{\"questions\": %" PRIu64 ", \"in_xen\": %" PRIu64 ", \"xen_addresses\": %" PRIu64
	       ", \"secrets\": %" PRIu64 ", \"foreign_work\": %" PRIu64 "}\n",
	       questions, in_xen, xen_addresses, secrets, foreign_work);
}

/** Within its credit, three new strings with each answer. */
static void hoard(void)
{
	for (uint32_t n = 0;;) {
		const struct xenprof_answer answer = { .id = next_question(),
			                               .serves = XENPROF_UNKNOWN };
		const struct xenprof_frame frame = {
			.image = 1, .build_id = 2, .symbol = 3, .layer = XENPROF_LAYER_USER
		};
		static char text[4000];

		for (int i = 0; i < 3; i++) {
			memset(text, 'x', sizeof(text));
			text[sprintf(text, "%u", n++)] = 'x';
			xp_wire_put(&out, XENPROF_MSG_STRING, text, sizeof(text), NULL, 0);
		}
		xp_wire_put(&out, XENPROF_MSG_FRAME, &frame, sizeof(frame), NULL, 0);
		xp_wire_put(&out, XENPROF_MSG_ANSWER, &answer, sizeof(answer), &(uint32_t){ 1 },
		            sizeof(uint32_t));
		send(XENPROF_MSG_FORGET, NULL, 0);
	}
}

int main(int argc, char **argv)
{
	static char text[XENPROF_MAX_STRING_BYTES];
	const char *mode = argc > 1 ? argv[1] : "";

	memset(text, 'x', sizeof(text));
	announce();
	if (!strcmp(mode, "spy")) {
		spy();
		xp_uplink_close(&uplink);
		return 0;
	}
	const uint64_t id = next_question();

	if (!strcmp(mode, "flood")) {
		for (;;) {
			send(XENPROF_MSG_STRING, text, sizeof(text));
			send(XENPROF_MSG_FORGET, NULL, 0);
		}
	} else if (!strcmp(mode, "hoard")) {
		hoard();
	} else if (!strcmp(mode, "nag")) {
		while (xs_write(uplink.store, XBT_NULL, XENPROF_KEY_NOTIFY_COORDINATOR, "", 0))
			;
	} else if (!strcmp(mode, "malformed")) {
		send(XENPROF_MSG_FRAME, text, sizeof(struct xenprof_frame));
	} else if (!strcmp(mode, "oversized")) {
		xp_stream_write(
			uplink.side, -1,
			&(struct xenprof_message){ .type = XENPROF_MSG_STRING, .size = ~0U }, 8);
	} else if (!strcmp(mode, "foreign")) {
		send(XENPROF_MSG_ANSWER, &(struct xenprof_answer){ .id = id + (1ULL << 32) },
		     sizeof(struct xenprof_answer));
	} else if (!strcmp(mode, "die")) {
		raise(SIGKILL);
	} else if (strcmp(mode, "stall")) {
		errx(2,
		     "usage: bad-agent stall|flood|hoard|nag|malformed|oversized|foreign|die|spy");
	}
	await_notification();
	pause();
	return 0;
}

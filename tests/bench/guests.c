// SPDX-License-Identifier: GPL-3.0-or-later
// For drain.c: a child process that plays every guest's agent, and xenstored between them and us.
#include "tests/bench/guests.h"

#include <err.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include "coordinator/xen/host.h"
#include "lib/protocol/answer.h"
#include "tests/unit/support/local_channel.h"

#define DEPTH 20
#define READ_BYTES 262144

static struct guest {
	struct xp_shared_side side, *dom0_side;
	struct xp_wire out;
	struct xp_answerer *answerer;
	struct xp_wire in;
} guests[GUESTS];

static struct xp_host host;

static void answer(struct xp_answerer *answerer, const struct xenprof_question *question)
{
	uint32_t frames[DEPTH];

	xp_answer_begin(answerer);
	for (int i = 0; i < DEPTH; i++) {
		// A tree that fans out towards its leaves.
		const uint64_t address = (question->ip >> i) << 8 | i;
		uint32_t *frame = xp_answer_cached_frame(answerer, 0, address);
		char name[32];

		if (!*frame) {
			snprintf(name, sizeof(name), "function_%lx", address);
			*frame = xp_answer_frame(
				answerer, &(struct xp_named_frame){ address, "/usr/bin/server", "",
			                                            name, 0, XENPROF_LAYER_USER });
		}
		frames[i] = *frame;
	}
	const struct xp_named_thread server = {
		.pid = 1,
		.tid = 1,
		.process_name = "server",
		.thread_name = "server",
	};
	const struct xenprof_answer reply = { question->id, xp_answer_thread(answerer, &server),
		                              XENPROF_END_COMPLETE, XENPROF_UNKNOWN };

	xp_answer_send(answerer, &reply, frames, DEPTH);
}

/** Returns whether it rings dom0's bell. */
static bool run_agent(struct guest *guest)
{
	struct xp_message message;

	for (ssize_t got = READ_BYTES; got == READ_BYTES;) {
		got = xp_stream_read(&guest->side, -1, xp_wire_reserve(&guest->in, READ_BYTES),
		                     READ_BYTES);
		xp_wire_commit(&guest->in, got);
		while (!xp_wire_take(&guest->in, XENPROF_MAX_QUESTION_BYTES, &message) &&
		       message.body)
			answer(guest->answerer, message.body);
	}
	xp_wire_consume(&guest->out, xp_stream_write(&guest->side, -1, xp_wire_data(&guest->out),
	                                             xp_wire_size(&guest->out)));
	xp_stream_announce(&guest->side);
	const bool rings = guest->side.must_notify;

	guest->side.must_notify = false;
	return rings;
}

static void send_message(int client, struct xsd_sockmsg header, const char *body, size_t size)
{
	header.len = size;
	if (writev(client, (struct iovec[]){ { &header, sizeof(header) }, { (char *)body, size } },
	           2) < 0)
		err(1, "cannot answer as xenstored");
}

/** Every request succeeds, and a change of permissions is the bell of the domain in its path. */
static void play_xenstored(int client)
{
	struct xsd_sockmsg request;
	char body[XENSTORE_PAYLOAD_MAX];

	while (recv(client, &request, sizeof(request), MSG_WAITALL) > 0 &&
	       recv(client, body, request.len, MSG_WAITALL) > 0) {
		send_message(client, request, "OK", sizeof("OK"));
		if (request.type != XS_SET_PERMS)
			continue;
		const unsigned long domid = strtoul(body + strlen("/local/domain/"), NULL, 10);

		if (run_agent(&guests[domid]))
			send_message(client, (struct xsd_sockmsg){ .type = XS_WATCH_EVENT }, body,
			             sprintf(body, "/bell%c%lu", '\0', domid) + 1);
	}
}

static void begin(struct xp_shared_side *side, void *own, uint32_t ring_pages, void *peers)
{
	*side = (struct xp_shared_side){ .header = own,
		                         .copy = xp_test_copy_from_peer,
		                         .copier = peers };
	side->header->ring_pages = ring_pages;
	xp_stream_begin(side, 1);
}

static void boot(struct xp_rig *rig, uint32_t domid)
{
	struct guest *guest = &guests[domid];
	// Granted pages need not be faulted in, either.
	char *pages = mmap(NULL, GUEST_SHARED_BYTES, PROT_READ | PROT_WRITE,
	                   MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (pages == MAP_FAILED)
		err(1, "cannot map a guest's rings");
	char *questions = pages + (1 + XENPROF_ANSWER_PAGES) * XP_CHANNEL_PAGE_BYTES;

	guest->dom0_side = xp_alloc(1, sizeof(*guest->dom0_side));
	begin(&guest->side, pages, XENPROF_ANSWER_PAGES, questions);
	begin(guest->dom0_side, questions, XENPROF_MAX_STREAM_PAGES, pages);
	xp_stream_connect(&guest->side);
	xp_stream_connect(guest->dom0_side);
	guest->dom0_side->must_notify = true;
	xp_rig_link(rig, (struct xp_channel){ -1, guest->dom0_side, &host, domid }, domid);
}

void guests_start(struct xp_rig *rig)
{
	const struct sockaddr_un address = { AF_UNIX, "build/drain.socket" };
	XP_AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM, 0);

	unlink(address.sun_path);
	if (bind(listener, (const void *)&address, sizeof(address)) || listen(listener, 1))
		err(1, "cannot listen on %s", address.sun_path);
	for (uint32_t domid = 0; domid < GUESTS; domid++)
		boot(rig, domid);
	if (!fork()) {
		for (struct guest *guest = guests; guest < guests + GUESTS; guest++) {
			guest->answerer = xp_answerer_new(&guest->out);
			xp_wire_put(&guest->out, XENPROF_MSG_HELLO,
			            &(struct xenprof_hello){ .version = XENPROF_AGENT_VERSION },
			            sizeof(struct xenprof_hello), NULL, 0);
		}
		play_xenstored(accept(listener, NULL, NULL));
		_exit(0);
	}
	setenv("XENSTORED_PATH", address.sun_path, 1);
	if (xp_error_report(xp_store_open(&host.xenstore)))
		exit(1);
	unlink(address.sun_path);
	xp_store_set_patience(host.xenstore, 60 * XP_NS_PER_S);
	xp_store_watch(host.xenstore, "/bell", "any");
	guests_serve(rig);
}

void guests_serve(struct xp_rig *rig)
{
	for (bool was_rung = true; was_rung;) {
		xp_rig_serve(rig, 0);
		// The child runs each agent before it takes the next request.
		xp_store_sync(host.xenstore);
		was_rung = false;
		for (char **event; (event = xp_store_next_event(host.xenstore)); free(event)) {
			xp_peer_mark_notified(
				rig->agents[strtoul(event[XS_WATCH_TOKEN], NULL, 10)]);
			was_rung = true;
		}
	}
}

void guests_stop(void)
{
	// No grant is to be ended.
	for (struct guest *guest = guests; guest < guests + GUESTS; guest++)
		*guest->dom0_side = (struct xp_shared_side){ 0 };
	xp_store_drop(&host.xenstore);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// The fake host's agents and workers, which speak the real protocol over sockets.
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "coordinator/agents/local_agent.h"
#include "coordinator/peers/channel.h"
#include "coordinator/passive/worker.h"
#include "coordinator/sealed/reader.h"
#include "lib/process/map_lines.h"
#include "lib/protocol/answer.h"
#include "tests/unit/support/fake_host.h"

#define READ_BYTES (256 * 1024)
#define WORKER XENPROF_UNKNOWN // in place of a domid

struct peer {
	int socket;
	uint16_t domid;
	struct xp_wire in, out;
	struct xp_answerer *answerer;
	bool has_greeted, has_stopped;
	uint64_t look_ns;    // when a sealed guest's worker ends its look, or 0
	unsigned int number; // among the looks
	bool names;          // what it was told
};

static GQueue peers;

static int connect_peer(uint16_t domid)
{
	struct peer *peer = xp_alloc(1, sizeof(*peer));
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
	*peer = (struct peer){ .socket = ends[1], .domid = domid };
	peer->answerer = xp_answerer_new(&peer->out);
	g_queue_push_tail(&peers, peer);
	if (domid != WORKER)
		xp_fake_domain(domid)->connections++;
	return ends[0];
}

static void free_peer(void *pointer)
{
	struct peer *peer = pointer;

	close(peer->socket);
	xp_answerer_drop(&peer->answerer);
	xp_wire_clear(&peer->in);
	xp_wire_clear(&peer->out);
	free(peer);
}

void xp_fake_end_peers(void)
{
	g_queue_clear_full(&peers, free_peer);
}

static void say(struct peer *peer, uint32_t type, const void *body, size_t size)
{
	xp_wire_put(&peer->out, type, body, size, NULL, 0);
}

static void answer(struct peer *peer, const struct xp_message *message)
{
	const struct xenprof_question *question = message->body;
	const struct xp_fake_domain *domain = xp_fake_domain(peer->domid);
	const char *const symbols[] = { domain ? "by_agent" : "by_worker", "caller" };
	uint32_t frames[XP_COUNT(symbols)];

	xp_answer_begin(peer->answerer);
	for (size_t i = 0; i < XP_COUNT(symbols); i++)
		frames[i] = xp_answer_frame(
			peer->answerer, &(struct xp_named_frame){ .symbol = symbols[i],
		                                                  .layer = XENPROF_LAYER_KERNEL });
	const struct xp_named_thread thread = { .pid = 7, .tid = question->id };
	const struct xenprof_answer reply = {
		.id = question->id,
		.thread = xp_fake.has_new_threads ? xp_answer_thread(peer->answerer, &thread) : 0,
		.serves = domain ? domain->serves : XENPROF_UNKNOWN,
	};

	xp_answer_send(peer->answerer, &reply, frames, xp_capture_of(message) ? 2 : 1);
}

static void name_late(struct peer *peer)
{
	const uint32_t frame = xp_answer_frame(
		peer->answerer, &(struct xp_named_frame){ .address = 16,
	                                                  .image = XP_IMAGE_LATE_NAME,
	                                                  .symbol = "late",
	                                                  .offset = 8,
	                                                  .layer = XENPROF_LAYER_USER });
	const struct xenprof_answer name = {
		.thread = xp_answer_thread(peer->answerer, &(struct xp_named_thread){ .pid = 7 })
	};

	xp_answer_send(peer->answerer, &name, &frame, 1);
}

static void handle(struct peer *peer, const struct xp_message *message, enum xp_fake_manner manner)
{
	if (message->type == XENPROF_MSG_START && !peer->domid)
		xp_wire_put(&peer->out, XENPROF_MSG_LOOKED, NULL, 0, NULL, 0);
	if (message->type == XENPROF_MSG_SAMPLE && peer->domid != WORKER)
		xp_fake_domain(peer->domid)->asked++;
	xp_fake.workers_asked += message->type == XENPROF_MSG_SAMPLE && peer->domid == WORKER;
	if (manner == XP_FAKE_SILENT)
		return;
	if (message->type == XENPROF_MSG_SAMPLE)
		answer(peer, message);
	if (message->type == XENPROF_MSG_SAMPLE && manner == XP_FAKE_LATE)
		name_late(peer);
	if (message->type == XENPROF_MSG_BIND) {
		const struct xenprof_bound bound = {
			.domain = ((const struct xenprof_bind *)message->body)->domain,
			.matches = manner != XP_FAKE_MISMATCH,
		};
		const char *why = bound.matches ? "" : "it is another kernel\ngive the right one";

		xp_wire_put(&peer->out, XENPROF_MSG_BOUND, &bound, sizeof(bound), why, strlen(why));
	}
	peer->has_stopped |= message->type == XENPROF_MSG_STOP;
}

static void misbehave(struct peer *peer, enum xp_fake_manner manner)
{
	static const char zeros[2 * XENPROF_MAX_ANSWER_BYTES];

	for (int i = 0; manner == XP_FAKE_FLOOD && i < 8192; i++)
		say(peer, XENPROF_MSG_FORGET, NULL, 0);
	if (manner == XP_FAKE_MALFORMED)
		say(peer, XENPROF_MSG_FRAME, zeros, 8);
	if (manner == XP_FAKE_OVERSIZED)
		say(peer, XENPROF_MSG_STRING, zeros, sizeof(zeros));
	if (manner == XP_FAKE_FOREIGN)
		say(peer, XENPROF_MSG_ANSWER, &(struct xenprof_answer){ .id = UINT32_MAX },
		    sizeof(struct xenprof_answer));
}

static void end_look(struct peer *peer)
{
	const bool names = peer->names && !xp_fake.lacks_tables && !xp_fake.is_booting;
	const struct xp_look_result result = {
		.look = names ? XP_LOOK_LINUX : XP_LOOK_FAILED,
		.may_retry = !xp_fake.lacks_tables,
		.has_kernel = !xp_fake.is_booting,
		.kernel = { .notes = { { .address = 1, .size = 1 } },
		            .syscall_entry = peer->number },
		.text_end = xp_fake.text_end,
		.fields.count = xp_fake.nr_fields,
		.fields.process = xp_fake.marks_processes ? XENPROF_FIRST_FIELD_WORD : 0,
	};
	const char *text = names ? "" : "it has no tables";

	xp_wire_put(&peer->out, XENPROF_MSG_LOOKED, &result, sizeof(result), text, strlen(text));
	peer->look_ns = 0;
	peer->has_stopped = !names;
}

/** False once it has exited. */
static bool run(struct peer *peer, enum xp_fake_manner manner)
{
	const struct xenprof_hello hello = {
		.version = XENPROF_AGENT_VERSION + (manner == XP_FAKE_OLD),
		.nr_context_pages = 1,
	};
	struct xp_message message;

	if (manner == XP_FAKE_GONE || manner == XP_FAKE_HUNG)
		return manner == XP_FAKE_HUNG;
	if (!peer->has_greeted)
		say(peer, XENPROF_MSG_HELLO, &hello, sizeof(hello));
	peer->has_greeted = true;
	misbehave(peer, manner);
	if (peer->names && xp_fake.namers_crash)
		return false;
	if (peer->look_ns && xp_fake.now_ns >= peer->look_ns)
		end_look(peer);
	if (peer->domid != WORKER ||
	    (!peer->look_ns && !peer->has_stopped && xp_fake.now_ns >= xp_fake.worker_ready_ns)) {
		const ssize_t size = xp_stream_read(
			NULL, peer->socket, xp_wire_reserve(&peer->in, READ_BYTES), READ_BYTES);

		if (size < 0)
			return false;
		xp_wire_commit(&peer->in, size);
	}
	while (!xp_wire_take(&peer->in, XENPROF_MAX_QUESTION_BYTES, &message) && message.body)
		handle(peer, &message, manner);
	if (xp_wire_size(&peer->out)) {
		const ssize_t size = xp_stream_write(NULL, peer->socket, xp_wire_data(&peer->out),
		                                     xp_wire_size(&peer->out));

		xp_wire_consume(&peer->out, XP_MAX(size, 0));
	}
	return !peer->has_stopped || xp_wire_size(&peer->out);
}

void xp_fake_run_peers(void)
{
	for (unsigned int left = peers.length; left--;) {
		struct peer *peer = g_queue_pop_head(&peers);
		const struct xp_fake_domain *domain = xp_fake_domain(peer->domid);

		if (peer->domid == WORKER ? run(peer, xp_fake.worker)
		                          : domain && run(peer, domain->agent))
			g_queue_push_tail(&peers, peer);
		else
			free_peer(peer);
	}
}

void xp_fake_offer(uint16_t domid, enum xp_fake_manner manner)
{
	static unsigned int offers;
	XP_AUTO_FREE char *token = xp_format("%u", offers++);

	xp_fake_domain(domid)->agent = manner;
	xp_fake_write(domid, XENPROF_KEY_AGENT, token);
}

static struct xp_error *fake_xp_channel_connect(const struct xp_host *host, uint32_t domid,
                                                struct xp_channel *out)
{
	(void)host;
	*out = (struct xp_channel){ .fd = connect_peer(domid) };
	return NULL;
}

static struct xp_error *fake_xp_local_agent_start(struct xp_local_agent *agent, const char *vmlinux,
                                                  int *socket)
{
	(void)agent, (void)vmlinux;
	if (xp_fake_domain(0)->agent == XP_FAKE_ABSENT)
		return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND, "not installed"),
		                       "install it");
	*socket = connect_peer(0);
	return NULL;
}

static struct xp_error *fake_xp_local_agent_failure(struct xp_local_agent *agent)
{
	(void)agent;
	return xp_error_remedy(xp_error_new(XP_ERR_MISMATCH, "its last message"), "mend it");
}

static struct xp_error *fake_xp_worker_spawn(const char *path, int *socket, pid_t *pid)
{
	int closed[2];

	(void)path;
	assert_int_equal(pipe(closed), 0);
	// The pool kills and reaps its workers, so there must be a child.
	*pid = fork();
	assert_true(*pid >= 0);
	if (!*pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (int fd = 0; fd < closed[1]; fd++)
			close(fd);
		closefrom(closed[1] + 1);
		close(closed[1]);
		pause();
		_exit(0);
	}
	// While it holds the other peers' sockets, the session would not see them leave.
	close(closed[1]);
	assert_int_equal(read(closed[0], &(char){ 0 }, 1), 0);
	close(closed[0]);
	xp_fake.nr_images++;
	*socket = connect_peer(WORKER);
	return NULL;
}

static struct xp_error *fake_xp_reader_start(struct xp_readers *readers,
                                             struct xp_guest_access *access,
                                             struct xp_worker_orders orders, int *channel,
                                             struct xp_reader **out)
{
	unsigned int looks = 0;

	(void)readers;
	*channel = connect_peer(WORKER);
	*out = (struct xp_reader *)access;
	struct peer *peer = g_queue_peek_tail(&peers);

	peer->look_ns = xp_fake.now_ns + xp_fake.look_ns;
	peer->names = orders.names;
	xp_fake.nr_workers += orders.names;
	peer->number = ++xp_fake.nr_looks;
	xp_fake.nr_readers++;
	for (const GList *other = peers.head; other; other = other->next)
		looks += !!((struct peer *)other->data)->look_ns;
	xp_fake.most_looks = XP_MAX(xp_fake.most_looks, looks);
	return NULL;
}

static void fake_xp_reader_revoke(struct xp_reader *reader)
{
	(void)reader;
	xp_fake.nr_revoked++;
}

static void fake_xp_reader_end(struct xp_reader *reader)
{
	xp_fake.nr_readers--;
	free(reader);
}

XP_REPLACE(xp_channel_connect);
XP_REPLACE(xp_local_agent_failure);
XP_REPLACE(xp_local_agent_start);
XP_REPLACE(xp_reader_end);
XP_REPLACE(xp_reader_revoke);
XP_REPLACE(xp_reader_start);
XP_REPLACE(xp_worker_spawn);

// SPDX-License-Identifier: GPL-3.0-or-later
// A guest's relay and its real parser. A child process plays dom0 and xenstored, on shared pages.
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "domu-agent/privsep/requests.h"
#include "domu-agent/transport/relay.h"
#include "lib/protocol/wire.h"
#include "tests/unit/support/local_channel.h"

#include <cmocka.h>

#define NR_QUESTIONS 4000 // several times what the parser's ring holds
#define READ_BYTES 65536

static struct xp_shared_side guest, dom0;

static void *share_pages(struct xp_shared_side *side, uint32_t ring_pages)
{
	side->header = mmap(NULL, (1 + ring_pages) * XP_CHANNEL_PAGE_BYTES, PROT_READ | PROT_WRITE,
	                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	side->header->ring_pages = ring_pages;
	side->copy = xp_test_copy_from_peer;
	xp_stream_begin(side, 1);
	return side->header;
}

static void queue_session(struct xp_wire *wire)
{
	static struct {
		struct xenprof_capture capture;
		char stack[8192];
	} tail;
	unsigned int seed = 8;

	xp_wire_put(wire, XENPROF_MSG_START, &(struct xenprof_start){ .nr_events = 1 },
	            sizeof(struct xenprof_start), NULL, 0);
	for (uint64_t id = 0; id < NR_QUESTIONS; id++)
		xp_wire_put(wire, XENPROF_MSG_SAMPLE, &(struct xenprof_question){ .id = id },
		            sizeof(struct xenprof_question), &tail,
		            sizeof(tail) - rand_r(&seed) % sizeof(tail.stack));
	xp_wire_put(wire, XENPROF_MSG_STOP, &(struct xenprof_stop){ 0 },
	            sizeof(struct xenprof_stop), NULL, 0);
}

/** Returns whether each question got its answer, in order. */
static bool be_dom0(int watch, int xenbus)
{
	struct xp_wire in = { 0 }, out = { 0 };
	struct xp_message message;
	uint64_t next_id = 0;
	char request[256];

	queue_session(&out);
	for (ssize_t got = 0; got >= 0; usleep(1000)) {
		const ssize_t sent =
			xp_stream_write(&dom0, -1, xp_wire_data(&out), xp_wire_size(&out));

		xp_wire_consume(&out, XP_MAX(sent, 0));
		got = xp_stream_read(&dom0, -1, xp_wire_reserve(&in, READ_BYTES), READ_BYTES);
		xp_wire_commit(&in, XP_MAX(got, 0));
		if (sent > 0 || got > 0)
			send(watch, "", 1, 0);
		if (read(xenbus, request, sizeof(request)) > 0)
			send(xenbus, "", 1, 0);
		while (!xp_wire_take(&in, XENPROF_MAX_ANSWER_BYTES, &message) && message.body)
			if (message.type == XENPROF_MSG_ANSWER &&
			    ((const struct xenprof_answer *)message.body)->id != next_id++)
				return false;
	}
	return next_id == NR_QUESTIONS;
}

static void connect_sides(void)
{
	guest = dom0 = (struct xp_shared_side){ 0 };
	guest.copier = share_pages(&dom0, XENPROF_MAX_STREAM_PAGES);
	dom0.copier = share_pages(&guest, XENPROF_ANSWER_PAGES);
	assert_true(xp_stream_connect(&guest) && xp_stream_connect(&dom0));
}

static void every_question_reaches_the_parser(void **state)
{
	XP_AUTO(xp_live_kernel) kernel = xp_live_kernel_new();
	struct xp_agent agent = { .kernel = kernel };
	struct xp_parser parser;
	int watch[2], xenbus[2], status;

	(void)state;
	if (geteuid())
		skip(); // following processes takes root
	connect_sides();
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, watch), 0);
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, xenbus), 0);
	const pid_t child = fork();

	alarm(60);
	if (!child)
		_exit(!be_dom0(watch[1], xenbus[1]));
	assert_null(xp_parser_start(&agent, &parser));
	xp_relay(&(struct xp_relay){
		.uplink =
			&(struct xp_uplink){ .fd = watch[0], .xenbus = xenbus[0], .side = &guest },
		.parser = &parser,
		.signals = -1,
		.watch = -1,
	});
	xp_stream_close(&guest);
	assert_null(xp_parser_finish(&parser));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

/** A parser that makes requests all along, as surveys do. It also plays dom0, without notifying. */
static struct xp_error *request_until_asked(void *context)
{
	const struct xp_agent *agent = context;
	size_t size = 0;

	for (int i = 0; i < 1000 && !size; i++, usleep(10000)) {
		xp_sandbox_call(&(struct xp_request){ .type = XP_REQUEST_READY }, NULL);
		if (i == 10)
			xp_stream_write(&dom0, -1, "question", 8);
		xp_question_ring_peek(agent->questions, &size);
	}
	return size ? NULL : xp_error_new(XP_ERR_LIMIT, "the question never came");
}

static void requests_do_not_put_off_an_unasked_read(void **state)
{
	XP_AUTO(xp_live_kernel) kernel = xp_live_kernel_new();
	struct xp_agent agent = { .kernel = kernel };
	int ends[2];

	(void)state;
	connect_sides();
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
	assert_null(xp_question_ring_new(&agent.questions));
	agent.socket = ends[1];
	struct xp_parser parser = { .policy = xp_broker_policy(&agent),
		                    .questions = agent.questions,
		                    .socket = ends[0] };

	alarm(60);
	assert_null(xp_sandbox_start(&parser.policy, request_until_asked, &parser.sandbox));
	close(ends[1]);
	xp_relay(&(struct xp_relay){
		.uplink = &(struct xp_uplink){ .fd = -1, .xenbus = -1, .side = &guest },
		.parser = &parser,
		.signals = -1,
		.watch = -1,
	});
	assert_null(xp_parser_finish(&parser));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_question_reaches_the_parser),
		cmocka_unit_test(requests_do_not_put_off_an_unasked_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

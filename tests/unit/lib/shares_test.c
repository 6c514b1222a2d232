// SPDX-License-Identifier: GPL-3.0-or-later
// However a guest fills the recording, it stays readable, and only that guest loses names.
#include <sys/socket.h>
#include <unistd.h>

#include "lib/protocol/answer.h"
#include "lib/recording/reader.h"
#include "tests/unit/support/images.h"
#include "tests/unit/support/rig.h"

#define PATH "shares.xp"
#define LIMIT (1024 * 1024)
#define DEPTH 8
#define FUNCTIONS 40

const uint64_t xp_max_defined_bytes = LIMIT; // in place of the library's

enum {
	GREEDY = 1,
	HONEST,
	NR_DOMAINS
};

/** What is new in each of a guest's samples. */
enum novelty {
	STRINGS,
	FRAMES,
	STACKS,
	THREADS,
	ADDRESSES, // with no agent, as are the next two
	ADDRESS_SPACES,
	HYPERCALLS,
	NOTHING,
};

struct agent {
	int socket;
	uint64_t questions;
	struct xp_wire out;
	struct xp_answerer *answerer;
};

static struct xp_rig *rig;
static struct agent agents[NR_DOMAINS];

static void flush(struct agent *agent)
{
	char questions[4096];

	assert_int_equal(
		send(agent->socket, xp_wire_data(&agent->out), xp_wire_size(&agent->out), 0),
		xp_wire_size(&agent->out));
	xp_wire_consume(&agent->out, xp_wire_size(&agent->out));
	xp_rig_serve(rig, 0);
	recv(agent->socket, questions, sizeof(questions), MSG_DONTWAIT);
}

static void connect_agent(uint32_t domid)
{
	struct agent *agent = &agents[domid];

	*agent = (struct agent){ .socket = xp_rig_connect(rig, domid) };
	agent->answerer = xp_answerer_new(&agent->out);
	xp_wire_put(&agent->out, XENPROF_MSG_HELLO,
	            &(struct xenprof_hello){ .version = XENPROF_AGENT_VERSION },
	            sizeof(struct xenprof_hello), NULL, 0);
	flush(agent);
}

static void disconnect_agent(uint32_t domid)
{
	if (!agents[domid].answerer)
		return;
	assert_non_null(rig->domains[domid].agent);
	xp_peer_close(rig->domains[domid].agent, NULL);
	close(agents[domid].socket);
	xp_answerer_drop(&agents[domid].answerer);
	xp_wire_clear(&agents[domid].out);
}

static void answer(struct agent *agent, enum novelty novelty, uint32_t n)
{
	uint32_t frames[DEPTH];

	xp_answer_begin(agent->answerer);
	for (uint32_t i = 0; i < DEPTH; i++) {
		const uint32_t function = novelty == STACKS ? n >> 2 * i & 3 : n % FUNCTIONS + i;
		XP_AUTO_FREE char *name = novelty == STRINGS && i < 3
		                                  ? xp_format("%04000u", 3 * n + i)
		                                  : xp_format("f%u", function);

		frames[i] = xp_answer_frame(
			agent->answerer,
			&(struct xp_named_frame){ .address = novelty == FRAMES ? n : 1,
		                                  .symbol = name,
		                                  .layer = XENPROF_LAYER_USER });
	}
	const struct xenprof_answer reply = {
		.id = ++agent->questions,
		.thread = xp_answer_thread(
			agent->answerer,
			&(struct xp_named_thread){ .pid = novelty == THREADS ? n : 1,
		                                   .tid = 1,
		                                   .process_name = "server" }),
		.end = XENPROF_END_COMPLETE,
		.serves = XENPROF_UNKNOWN,
	};

	xp_answer_send(agent->answerer, &reply, frames, DEPTH);
	flush(agent);
}

static void take(uint32_t domid, enum novelty novelty, uint32_t n)
{
	struct xenprof_sample sample = {
		.ip = novelty == ADDRESSES ? n : 1,
		.address_space = novelty == ADDRESS_SPACES ? n : 1,
		.domid = domid,
		.layer = XENPROF_LAYER_USER,
		.weight = 1,
	};

	if (novelty == HYPERCALLS) {
		sample.layer = XENPROF_LAYER_XEN;
		sample.cause =
			(struct xenprof_cause){ .kind = XENPROF_CAUSE_HYPERCALL, .detail = n };
	}
	xp_route(rig->router, 0, &sample, NULL);
	if (agents[domid].answerer)
		answer(&agents[domid], novelty, n);
	if (n % 100 == 0)
		xp_test_succeeds(xp_sites_flush(rig->sites));
}

static void reboot(uint32_t domid, bool has_agent)
{
	struct xp_domain_info *info = &rig->domains[domid].info;

	disconnect_agent(domid);
	info->id += NR_DOMAINS;
	info->domid += NR_DOMAINS;
	info->uuid[0] = domid;
	xp_writer_domain(rig->writer, info);
	if (has_agent)
		connect_agent(domid);
}

/** Of the honest domain's samples. */
struct tally {
	uint64_t whole, by_function;
};

static void count(void *context, const struct xp_recording *recording,
                  const struct xp_sample *samples, size_t nr_samples)
{
	struct tally *tally = context;

	for (size_t i = 0; i < nr_samples; i++) {
		const struct xp_site *site = xp_site_at(recording, samples[i].site);

		if (recording->domains.items[site->domain].info.domid != HONEST || !site->stack)
			continue;
		const struct xp_stack *stack = xp_stack_at(recording, site->stack);

		assert_true(xp_frame_at(recording, stack->frame)->symbol);
		assert_string_equal(
			xp_string_at(recording,
		                     xp_thread_at(recording, site->thread)->process_name),
			"server");
		assert_int_equal(site->guest_end,
		                 stack->callers ? XENPROF_END_COMPLETE : XENPROF_END_DEPTH_LIMIT);
		++*(stack->callers ? &tally->whole : &tally->by_function);
	}
}

static void begin(void)
{
	rig = xp_rig_new(PATH, NR_DOMAINS, 4096);
	connect_agent(HONEST);
}

static struct tally end(uint64_t samples)
{
	XP_AUTO(xp_recording) recording = NULL;
	struct tally tally = { 0 };

	disconnect_agent(GREEDY);
	disconnect_agent(HONEST);
	xp_rig_finish(rig);
	xp_test_succeeds(xp_recording_read(PATH, count, &tally, &recording));
	assert_int_equal(recording->kept, samples);
	assert_in_range(recording->strings.bytes.count + recording->frames.bytes.count +
	                        recording->stacks.bytes.count + recording->threads.bytes.count +
	                        recording->sites.bytes.count,
	                LIMIT / 8, LIMIT / 2);
	return tally;
}

static void a_guest_spoils_only_its_own_names(void **state)
{
	(void)state;
	for (enum novelty novelty = 0; novelty < NOTHING; novelty++) {
		// Enough to pass the limit.
		const uint32_t samples =
			novelty == STRINGS ? 400 : LIMIT / sizeof(struct xp_site) + 1;
		uint32_t honest = 0;

		begin();
		for (uint32_t n = 0; n < samples; n++) {
			if (n % (samples / 10) == 0)
				reboot(GREEDY, novelty < ADDRESSES);
			take(GREEDY, novelty, n);
			if (n % (samples / 200) == 0)
				take(HONEST, NOTHING, honest++);
		}
		assert_int_not_equal(xp_writer_detail(rig->writer, rig->domains[GREEDY].info.id),
		                     XP_DETAIL_FULL);
		assert_int_equal(end(samples + honest).whole, honest);
	}
}

static void a_long_session_keeps_its_functions(void **state)
{
	const uint32_t samples = LIMIT / sizeof(struct xp_site);

	(void)state;
	begin();
	for (uint32_t n = 0; n < samples; n++)
		take(HONEST, FRAMES, n);
	const struct tally tally = end(samples);

	assert_in_range(tally.whole, 500, samples / 2);
	assert_int_equal(tally.whole + tally.by_function, samples);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_guest_spoils_only_its_own_names),
		cmocka_unit_test(a_long_session_keeps_its_functions),
	};

	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}

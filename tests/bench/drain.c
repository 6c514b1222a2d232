// SPDX-License-Identifier: GPL-3.0-or-later
// How fast the coordinator takes samples in, natively: 1,000 domains through its real ring reader,
// router, links and writer. Only its own CPU time counts; a child process plays the agents.
#include <err.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lib/answer.h"
#include "tests/unit/support/rig.h"

#define DOMAINS 1000
#define RING_BYTES (32 << 20) // half of what 256 CPUs hold when they signal
#define ADDRESSES 500         // in each domain
#define STACK_BYTES 2048
#define DEPTH 20
#define READ_BYTES 262144

struct agent {
	int fd;
	struct xp_wire in, out;
	struct xp_answerer *answerer;
};

/** Skewed, as profiles are: half of the picks fall on an eighth of the range. */
static uint32_t pick(uint32_t range)
{
	const double uniform = drand48();

	return uniform * uniform * uniform * range;
}

static void answer(struct agent *agent, const struct xenprof_question *question)
{
	uint32_t frames[DEPTH];

	xp_answer_begin(agent->answerer);
	for (int i = 0; i < DEPTH; i++) {
		// A tree that fans out towards its leaves.
		const uint64_t address = (question->ip >> i) << 8 | i;
		uint32_t *frame = xp_answer_cached_frame(agent->answerer, 0, address);
		char name[32];

		if (!*frame) {
			snprintf(name, sizeof(name), "function_%lx", address);
			*frame = xp_answer_frame(
				agent->answerer,
				&(struct xp_named_frame){ address, "/usr/bin/server", "", name, 0,
			                                  XENPROF_LAYER_USER });
		}
		frames[i] = *frame;
	}
	const struct xenprof_answer reply = {
		question->id, xp_answer_thread(agent->answerer, 1, 1, "server", "server"),
		XENPROF_END_COMPLETE, XENPROF_UNKNOWN
	};

	xp_answer_send(agent->answerer, &reply, frames, DEPTH);
}

static void flush(struct agent *agent)
{
	if (write(agent->fd, xp_wire_data(&agent->out), xp_wire_size(&agent->out)) < 0)
		_exit(0);
	xp_wire_consume(&agent->out, xp_wire_size(&agent->out));
}

static void play_agents(struct agent *agents)
{
	const int events = epoll_create1(0);
	struct epoll_event event = { EPOLLIN, { 0 } };
	struct xp_message message;

	for (struct agent *agent = agents; agent < agents + DOMAINS; agent++) {
		agent->answerer = xp_answerer_new(&agent->out);
		xp_wire_put(&agent->out, XENPROF_MSG_HELLO,
		            &(struct xenprof_hello){ .version = XENPROF_AGENT_VERSION },
		            sizeof(struct xenprof_hello), NULL, 0);
		flush(agent);
		event.data.ptr = agent;
		epoll_ctl(events, EPOLL_CTL_ADD, agent->fd, &event);
	}
	while (epoll_wait(events, &event, 1, -1) == 1) {
		struct agent *agent = event.data.ptr;

		xp_wire_commit(&agent->in, read(agent->fd, xp_wire_reserve(&agent->in, READ_BYTES),
		                                READ_BYTES));
		while (!xp_wire_take(&agent->in, XENPROF_MAX_QUESTION_BYTES, &message) &&
		       message.body)
			answer(agent, message.body);
		flush(agent);
	}
}

static pid_t start_agents(struct xp_rig *rig)
{
	static struct agent agents[DOMAINS];

	for (int i = 0; i < DOMAINS; i++)
		agents[i].fd = xp_rig_connect(rig, i);
	const pid_t child = fork();

	if (!child)
		play_agents(agents);
	while (!rig->domains[DOMAINS - 1].agent)
		xp_rig_serve(rig, 10);
	return child;
}

static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

static uint64_t fill(struct xp_rig *rig, bool stacks, uint64_t first)
{
	for (uint64_t n = first;; n++) {
		const struct xenprof_sample sample = {
			.time_ns = n * 4000,
			.ip = pick(ADDRESSES),
			.domid = pick(DOMAINS),
			.layer = XENPROF_LAYER_USER,
			.weight = 1,
			.capture = stacks ? n + 1 : 0,
		};

		if ((stacks && !xp_rig_put_capture(rig, n + 1, STACK_BYTES)) ||
		    !xp_rig_put_sample(rig, &sample))
			return n - first;
	}
}

static bool measure(bool stacks, uint64_t wanted, double target)
{
	struct xp_rig *rig = xp_rig_new("build/drain.xp", DOMAINS, RING_BYTES);
	const pid_t agents = stacks ? start_agents(rig) : 0;
	uint64_t samples = 0, unsent = 0;
	double seconds = 0;
	struct rusage usage;

	while (samples < wanted) {
		samples += fill(rig, stacks, samples);
		seconds -= cpu_seconds();
		if (xp_error_report(xp_ring_drain(&rig->ring, xp_route, &rig->router)))
			exit(1);
		while (xp_recorder_count(rig->router.recorder) < samples) {
			// In batches, as when the agents have CPUs of their own.
			xp_rig_serve(rig, 0);
			usleep(20000);
		}
		seconds += cpu_seconds();
	}
	for (int i = 0; i < DOMAINS; i++)
		unsent += rig->domains[i].unsent;
	if (agents)
		kill(agents, SIGKILL);
	xp_rig_finish(rig);
	getrusage(RUSAGE_SELF, &usage);

	const bool met = samples / seconds >= target && usage.ru_maxrss < 256 * 1024 && !unsent;

	printf("%s - %s: %.0f samples a CPU-second (at least %.0f), %ld MB (under 256), %lu "
	       "unnamed\n",
	       met ? "ok" : "not ok", stacks ? "with stacks" : "flat", samples / seconds, target,
	       usage.ru_maxrss / 1024, unsent);
	return met;
}

int main(void)
{
	xp_allow_many_files();
	const bool flat = measure(false, 20000000, 2e6), stacks = measure(true, 1000000, 250e3);

	unlink("build/drain.xp");
	return !(flat && stacks);
}

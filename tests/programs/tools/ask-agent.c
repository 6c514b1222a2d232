// SPDX-License-Identifier: GPL-3.0-or-later
// Stands in for the coordinator where there is no Xen: samples COMMAND with perf, and has a real
// agent name the samples into a recording.
// Usage: ask-agent FILE driver|no-driver stacks|no-stacks COMMAND...
// build: build/libxenprof.a -lunistring
#include <asm/perf_regs.h>
#include <err.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <linux/perf_event.h>

#include "lib/protocol/wire.h"

#define PERIOD_NS 997000
#define BATCH_MS 200
#define STACK_BYTES 16384
#define RING_BYTES (8 << 20)
#define CLOCK_OFFSET_NS (1000 * XP_NS_PER_S) // Xen's clock has another origin
#define REGS_MASK (0x1ff | 0xffULL << PERF_REG_X86_R8)

struct sample {
	struct perf_event_header header;
	uint64_t ip;
	uint32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved;
	uint64_t abi, regs[XENPROF_NR_REGS]; // none if abi is 0
	uint64_t stack_size;
	uint8_t stack[STACK_BYTES];
	uint64_t stack_used;
};

static int agent;
static bool with_context, with_stacks;
static struct xp_wire in, out;
static uint64_t nr_asked, nr_answered;

static uint64_t xen_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_RAW, &now);
	return now.tv_sec * XP_NS_PER_S + now.tv_nsec + CLOCK_OFFSET_NS;
}

static void ask(const struct sample *sample)
{
	static const uint8_t perf_order[] = { 0,  3,  2,  1,  4,  5,  6,  7, 9,
		                              10, 11, 12, 13, 14, 15, 16, 8 };
	const bool is_user =
		(sample->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
	struct {
		struct xenprof_question question;
		struct xenprof_capture capture;
	} head = {
		.question = { .id = ++nr_asked,
		              .time_ns = sample->time + CLOCK_OFFSET_NS,
		              .ip = sample->ip,
		              .address_space = (uint64_t)sample->pid << 12,
		              .vcpu = sample->cpu,
		              .weight = 1,
		              .layer = is_user ? XENPROF_LAYER_USER : XENPROF_LAYER_KERNEL },
		.capture = { .flags = (is_user ? XENPROF_CAPTURE_USER_MODE : 0) |
		                      (with_context ? XENPROF_CAPTURE_CONTEXT : 0),
		             .regs[XENPROF_REG_IP] = sample->ip,
		             .context = { .pid = sample->pid, .tid = sample->tid } },
	};
	struct xenprof_segment *stack = &head.capture.segments[XENPROF_SEGMENT_USER];

	for (size_t i = 0; is_user && i < XENPROF_NR_REGS; i++)
		head.capture.regs[i] = sample->regs[perf_order[i]];
	if (is_user && with_stacks)
		*stack = (struct xenprof_segment){ .address = head.capture.regs[XENPROF_REG_SP],
			                           .size = sample->stack_used & ~7,
			                           .flags = XENPROF_SEGMENT_LIMITED };
	xp_wire_put(&out, XENPROF_MSG_SAMPLE, &head,
	            with_context || with_stacks ? sizeof(head) : sizeof(head.question),
	            sample->stack, stack->size);
}

static struct perf_event_mmap_page *open_ring(pid_t pid, int cpu)
{
	struct perf_event_attr event = {
		.size = sizeof(event),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = PERIOD_NS,
		.inherit = 1,
		.disabled = 1,
		.enable_on_exec = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
		               PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = REGS_MASK,
		.sample_stack_user = STACK_BYTES,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC_RAW,
	};
	const int fd = syscall(SYS_perf_event_open, &event, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	void *ring =
		mmap(NULL, getpagesize() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		err(1, "cannot sample CPU %d", cpu);
	return ring;
}

static void drain(struct perf_event_mmap_page *ring)
{
	const char *data = (char *)ring + ring->data_offset;
	static struct sample sample;

	while (ring->data_tail != __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE)) {
		const size_t at = ring->data_tail % RING_BYTES;
		const size_t size = ((const struct perf_event_header *)(data + at))->size;
		const size_t first = XP_MIN(size, RING_BYTES - at);

		memcpy(mempcpy(&sample, data + at, first), data, size - first);
		if (sample.header.type == PERF_RECORD_SAMPLE)
			ask(&sample);
		__atomic_store_n(&ring->data_tail, ring->data_tail + size, __ATOMIC_RELEASE);
	}
}

/** Wait for the agent once. Returns false when it has closed its end. */
static bool converse(int timeout_ms)
{
	struct pollfd ready = { .fd = agent,
		                .events = POLLIN | (xp_wire_size(&out) ? POLLOUT : 0) };
	struct xp_message message;
	ssize_t size;

	poll(&ready, 1, timeout_ms);
	if (ready.revents & POLLOUT &&
	    (size = send(agent, xp_wire_data(&out), xp_wire_size(&out), MSG_DONTWAIT)) > 0)
		xp_wire_consume(&out, size);
	if (!(ready.revents & ~POLLOUT))
		return true;
	size = read(agent, xp_wire_reserve(&in, 65536), 65536);
	xp_wire_commit(&in, XP_MAX(size, 0));
	while (!xp_error_report(xp_wire_take(&in, XENPROF_MAX_ANSWER_BYTES, &message)) &&
	       message.body) {
		if (message.type == XENPROF_MSG_ASK_TIME)
			xp_wire_put(&out, XENPROF_MSG_TIME, &(uint64_t){ xen_now() }, 8, NULL, 0);
		nr_answered += message.type == XENPROF_MSG_ANSWER &&
		               ((const struct xenprof_answer *)message.body)->id;
	}
	return size > 0;
}

static void converse_for_a_batch(void)
{
	for (const uint64_t end = xen_now() + BATCH_MS * XP_NS_PER_MS; xen_now() < end;)
		if (!converse(BATCH_MS / 10))
			errx(1, "the agent has gone");
}

static pid_t start_agent(const char *path)
{
	const struct xenprof_start start = {
		.time_ns = xen_now(),
		.stacks = with_stacks,
		.nr_events = 1,
		.domain = "native",
		.source = "timer",
		.events = { { .name = "cpu-clock", .period = PERIOD_NS, .period_ns = PERIOD_NS } },
	};
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		err(1, "socketpair");
	const pid_t pid = fork();

	if (!pid) {
		execlp("xenprof-agent", "xenprof-agent", xp_format("--fd=%d", dup(ends[1])), "-o",
		       path, NULL);
		err(1, "xenprof-agent");
	}
	close(ends[1]);
	agent = ends[0];
	xp_wire_put(&out, XENPROF_MSG_START, &start, sizeof(start), NULL, 0);
	poll(&(struct pollfd){ .fd = agent, .events = POLLIN }, 1, -1);
	converse_for_a_batch();
	return pid;
}

int main(int argc, char **argv)
{
	const int nr_cpus = get_nprocs();
	struct perf_event_mmap_page **rings = xp_alloc(nr_cpus, sizeof(*rings));
	int status;

	if (argc < 5)
		errx(2, "usage: ask-agent FILE driver|no-driver stacks|no-stacks COMMAND...");
	with_context = !strcmp(argv[2], "driver");
	with_stacks = !strcmp(argv[3], "stacks");
	const pid_t agent_pid = start_agent(argv[1]), command = fork();

	if (!command) {
		raise(SIGSTOP);
		execvp(argv[4], argv + 4);
		err(1, "%s", argv[4]);
	}
	waitpid(command, NULL, WUNTRACED);
	for (int i = 0; i < nr_cpus; i++)
		rings[i] = open_ring(command, i);
	kill(command, SIGCONT);
	for (bool running = true; running;) {
		converse_for_a_batch();
		running = !waitpid(command, NULL, WNOHANG);
		for (int i = 0; i < nr_cpus; i++)
			drain(rings[i]);
	}
	xp_wire_put(
		&out, XENPROF_MSG_STOP,
		&(struct xenprof_stop){ .time_ns = xen_now(), .running_ns = nr_asked * PERIOD_NS },
		sizeof(struct xenprof_stop), NULL, 0);
	while (converse(-1))
		;
	if (nr_answered != nr_asked)
		errx(1, "%lu answers to %lu questions", nr_answered, nr_asked);
	return waitpid(agent_pid, &status, 0) < 0 || status;
}

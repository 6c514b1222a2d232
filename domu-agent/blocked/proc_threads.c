// SPDX-License-Identifier: GPL-3.0-or-later
// Reading threads' states and stacks. The stacks need root at each read, so no file is handed on.
#include "domu-agent/blocked/proc_threads.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "domu-agent/privsep/requests.h"
#include "domu-agent/system/procfs.h"

// CPU time, with the request for it. The kernel sums each interrupt over all CPUs for /proc/stat.
#define RUN_QUEUES_NS 70000
#define RUN_QUEUES_NS_PER_BYTE 30

#define LINE_BYTES 1024
#define START_STACK_FIELD 25 // of /proc/PID/stat, counted from the state
#define PATIENCE_NS (250 * XP_NS_PER_MS)

_Static_assert(sizeof(struct xp_proc_sleeper) <= XP_MAX_REPLY_BYTES, "it is one reply");

static bool ask(struct xp_request request, void *data, size_t size)
{
	return xp_sandbox_call(&request, &(struct xp_reply){ .data = data, .size = size });
}

bool xp_proc_run_queues(struct xp_run_queues *out)
{
	static const char blocked[] = "\nprocs_blocked ";
	size_t size = 0;
	uint64_t ticks;

	if (xp_is_sandboxed())
		return ask((struct xp_request){ .type = XP_REQUEST_RUN_QUEUES }, out, sizeof(*out));
	XP_AUTO_FREE char *text = xp_proc_read(&size, "/proc/stat");
	const char *line = text ? strstr(text, blocked) : NULL;

	if (!line || sscanf(text, "cpu %*u %*u %*u %*u %" SCNu64, &ticks) != 1)
		return false;
	memset(out, 0, sizeof(*out));
	out->nr_blocked = XP_MAX((int32_t)strtoul(line + strlen(blocked), NULL, 10), 0);
	out->has_io_wait = true;
	out->io_wait_ns = ticks * (XP_NS_PER_S / sysconf(_SC_CLK_TCK));
	out->cost_ns = RUN_QUEUES_NS + size * RUN_QUEUES_NS_PER_BYTE;
	return true;
}

/** Under task/, as the process's own stat adds up all of its threads. */
static bool read_file(uint32_t tid, const char *name, char *text, size_t room)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/%s", tid, tid, name);
	XP_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	const ssize_t size = fd < 0 ? -1 : read(fd, text, room - 1);

	text[XP_MAX(size, 0)] = '\0';
	return size > 0;
}

/** The fields from the state on, or NULL. The name before them may hold any character. */
static const char *read_stat(uint32_t tid, char line[LINE_BYTES])
{
	const char *end = read_file(tid, "stat", line, LINE_BYTES) ? strrchr(line, ')') : NULL;

	return end && end[1] ? end + 2 : NULL;
}

/** Since Linux 4.14, TASK_IDLE has a letter of its own. */
static enum xp_thread_state state_of(uint32_t tid)
{
	char line[LINE_BYTES];
	const char *fields = read_stat(tid, line);

	return !fields ? XP_THREAD_GONE : *fields == 'D' ? XP_THREAD_BLOCKED : XP_THREAD_OTHER;
}

void xp_proc_thread_states(const uint64_t *tids, size_t count, uint8_t *states)
{
	char list[XP_MAX_CHECKED_THREADS * sizeof("4294967295")] = "", *end = list;

	if (!xp_is_sandboxed()) {
		for (size_t i = 0; i < count; i++)
			states[i] = state_of(tids[i]);
		return;
	}
	for (size_t i = 0; i < count; i++)
		end += sprintf(end, "%s%u", i ? " " : "", (uint32_t)tids[i]);
	memset(states, XP_THREAD_OTHER, count);
	ask((struct xp_request){ .type = XP_REQUEST_THREAD_STATES, .text = list }, states, count);
}

static uint64_t number_in_field(const char *fields, int index)
{
	while (fields && index--)
		fields = strchr(fields + 1, ' ');
	return fields ? strtoull(fields, NULL, 0) : 0;
}

/** Above a main thread's frames lies its environment. A read ends at an unmapped page. */
static void copy_user_stack(uint32_t tid, uint64_t start_stack, struct xp_proc_sleeper *out)
{
	const size_t size = XP_MIN(start_stack - out->user_sp, sizeof(out->stack));
	const struct iovec to = { .iov_base = out->stack, .iov_len = size };
	// NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's address
	const struct iovec from = { .iov_base = (void *)out->user_sp, .iov_len = size };
	const ssize_t copied = process_vm_readv((pid_t)tid, &to, 1, &from, 1, 0);

	out->stack_size = XP_MAX(copied, 0) & ~7;
	out->is_stack_cut = out->stack_size == sizeof(out->stack);
}

static bool read_sleeper(uint32_t tid, struct xp_proc_sleeper *out)
{
	// The system call and its arguments, or -1; and then the stack and instruction pointers.
	char before[LINE_BYTES], after[LINE_BYTES], line[LINE_BYTES];
	const char *fields = read_stat(tid, line);

	if (!fields || *fields != 'D' || !read_file(tid, "syscall", before, sizeof(before)) ||
	    !read_file(tid, "stack", out->kernel_stack, sizeof(out->kernel_stack)))
		return false;
	const int sp_field = *before == '-' ? 1 : 7;

	out->user_sp = number_in_field(before, sp_field);
	out->user_ip = number_in_field(before, sp_field + 1);
	out->stack_size = out->is_stack_cut = 0;
	if (out->user_sp && out->user_ip)
		copy_user_stack(tid, number_in_field(fields, START_STACK_FIELD), out);
	return strchr(before, ' ') && read_file(tid, "syscall", after, sizeof(after)) &&
	       !strcmp(before, after) && state_of(tid) == XP_THREAD_BLOCKED;
}

/** Reading takes locks that the blocked thread may hold for good, so a thread of ours risks it. */
static struct {
	bool is_running;
	pthread_t thread;
	uint32_t tid;
	struct xp_proc_sleeper sleeper;
} reading;

static void *read_in_thread(void *unused)
{
	(void)unused;
	return read_sleeper(reading.tid, &reading.sleeper) ? &reading.sleeper : NULL;
}

bool xp_proc_sleeper(uint32_t tid, struct xp_proc_sleeper *out)
{
	struct timespec deadline;
	sigset_t all, usual;
	void *result = NULL;

	if (xp_is_sandboxed())
		return ask((struct xp_request){ .type = XP_REQUEST_SLEEPER, .numbers = { tid } },
		           out, sizeof(*out));
	if (reading.is_running && pthread_tryjoin_np(reading.thread, NULL))
		return false;
	reading.tid = tid;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	reading.is_running = !pthread_create(&reading.thread, NULL, read_in_thread, NULL);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	const uint64_t deadline_ns = xp_monotonic_ns() + PATIENCE_NS;

	deadline.tv_sec = (time_t)(deadline_ns / XP_NS_PER_S);
	deadline.tv_nsec = (long)(deadline_ns % XP_NS_PER_S);
	reading.is_running = reading.is_running && pthread_clockjoin_np(reading.thread, &result,
	                                                                CLOCK_MONOTONIC, &deadline);
	if (result)
		memcpy(out, result,
		       offsetof(struct xp_proc_sleeper, stack) + reading.sleeper.stack_size);
	return result;
}

static void serve_states(const char *list, struct xp_reply *reply)
{
	uint64_t tids[XP_MAX_CHECKED_THREADS];

	reply->size = 0;
	for (char *end; *list && reply->size < XP_COUNT(tids); list = end)
		tids[reply->size++] = strtoul(list, &end, 10);
	xp_proc_thread_states(tids, reply->size, reply->data);
}

bool xp_proc_threads_serve(const struct xp_request *request, struct xp_reply *reply)
{
	struct xp_proc_sleeper *sleeper = reply->data;

	switch (request->type) {
	case XP_REQUEST_RUN_QUEUES:
		reply->size = sizeof(struct xp_run_queues);
		return xp_proc_run_queues(reply->data);
	case XP_REQUEST_THREAD_STATES:
		serve_states(request->text, reply);
		return true;
	default:
		if (!xp_proc_sleeper(request->numbers[0], sleeper))
			return false;
		reply->size = offsetof(struct xp_proc_sleeper, stack) + sleeper->stack_size;
		return true;
	}
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Opening perf's events. One that children inherit can have a ring only if it keeps to one CPU, so
// there is one for each thread and CPU.
#include "coordinator/perf/cpus.h"

#include <errno.h>
#include <glib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "coordinator/perf/refusal.h"
#include "coordinator/perf/samples.h"

#define KIB ((size_t)1024)
// A sample takes its whole limit in the ring, however little of the stack there is to copy.
#define MAX_STACK_BYTES (60 * KIB)
#define MIN_STACK_BYTES (8 * KIB)
#define SAMPLES_IN_RING 64 // at the default rate
#define FEWEST_SAMPLES_IN_RING 16
#define BARE_SAMPLE_BYTES 1024 // with the kernel's callers, and room to spare
#define ALL_RINGS_BYTES (256 * KIB * KIB)
#define MIN_RING_BYTES (64 * KIB)
#define MAX_TASK_RING_BYTES (256 * KIB)
#define MAX_ATTACHES 4

static void close_cpu(struct xp_perf_cpu *cpu)
{
	for (struct xp_perf_stream *stream = cpu->streams; stream <= &cpu->streams[XP_PERF_TASKS];
	     stream++) {
		xp_perf_ring_unmap(&stream->ring);
		for (size_t i = 0; i < stream->fds.count; i++)
			close(stream->fds.items[i]);
		free(stream->fds.items);
		*stream = (struct xp_perf_stream){ 0 };
	}
}

void xp_perf_cpus_drop(struct xp_perf_cpus **pointer)
{
	struct xp_perf_cpus *cpus = XP_TAKE(*pointer);

	if (!cpus)
		return;
	for (size_t i = 0; i < cpus->count; i++)
		close_cpu(&cpus->items[i]);
	free(cpus->items);
	free(cpus->tids.items);
	free(cpus);
}

static int open_event(struct perf_event_attr *event, pid_t tid, int cpu)
{
	const int fd = xp_perf_open(*event, tid, cpu);

	// Linux counts an event's lost samples since 6.0.
	if (fd >= 0 || errno != EINVAL || event->read_format != PERF_FORMAT_LOST)
		return fd;
	event->read_format = 0;
	return xp_perf_open(*event, tid, cpu);
}

struct xp_perf_counts xp_perf_stream_counts(const struct xp_perf_stream *stream)
{
	struct xp_perf_counts sum = { 0 };

	for (size_t i = 0; i < stream->fds.count; i++) {
		struct xp_perf_counts reading = { 0 };

		if (read(stream->fds.items[i], &reading, sizeof(reading)) < 0)
			continue;
		sum.events += reading.events;
		sum.lost += reading.lost;
	}
	return sum;
}

enum outcome {
	OPENED, // or there was nothing to open
	REFUSED,
	NO_RING
};

static enum outcome open_stream(struct xp_perf_cpus *cpus, size_t cpu, size_t index)
{
	struct xp_perf_stream *stream = &cpus->items[cpu].streams[index];
	const size_t size =
		index == XP_PERF_TASKS ? cpus->task_ring_bytes : cpus->sample_ring_bytes;

	stream->ring.has_addresses = index != XP_PERF_TASKS;
	for (size_t i = 0; i < cpus->tids.count; i++) {
		const int fd = open_event(&cpus->events[index], cpus->tids.items[i], cpu);

		// The thread has ended, or the CPU is offline.
		if (fd < 0 && (errno == ESRCH || errno == ENODEV))
			continue;
		if (fd < 0)
			return REFUSED;
		XP_PUSH(&stream->fds, fd);
		if (!size)
			continue;
		if (stream->ring.page) {
			if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, stream->fds.items[0]))
				return REFUSED;
			continue;
		}
		if (!xp_perf_ring_map(&stream->ring, fd, size))
			return NO_RING;
		// By edges, as it stays readable once its thread has ended.
		if (epoll_ctl(cpus->epoll, EPOLL_CTL_ADD, fd,
		              &(struct epoll_event){ .events = EPOLLIN | EPOLLET }))
			return REFUSED;
	}
	return OPENED;
}

static enum outcome open_cpu(struct xp_perf_cpus *cpus, size_t cpu)
{
	enum outcome outcome = open_stream(cpus, cpu, XP_PERF_TASKS);

	for (size_t i = 0; outcome == OPENED && i < cpus->nr_events; i++)
		outcome = open_stream(cpus, cpu, i);
	return outcome;
}

bool xp_perf_cpu_is_alive(const struct xp_perf_cpus *cpus, size_t cpu)
{
	const struct xp_perf_stream *stream = &cpus->items[cpu].streams[XP_PERF_TASKS];

	return stream->fds.count && xp_perf_is_alive(stream->fds.items[0]);
}

void xp_perf_cpu_reopen(struct xp_perf_cpus *cpus, size_t cpu)
{
	close_cpu(&cpus->items[cpu]);
	for (size_t i = 0; i <= XP_PERF_TASKS; i++)
		cpus->events[i].disabled = 0;
	if (open_cpu(cpus, cpu) != OPENED)
		close_cpu(&cpus->items[cpu]);
}

static void list_threads(struct xp_perf_cpus *cpus)
{
	XP_AUTO_FREE char *path = xp_format("/proc/%d/task", cpus->pid);
	g_autoptr(GDir) threads = cpus->pid > 0 ? g_dir_open(path, 0, NULL) : NULL;

	for (const char *name; threads && (name = g_dir_read_name(threads));)
		XP_PUSH(&cpus->tids, strtol(name, NULL, 10));
	if (!cpus->tids.count)
		XP_PUSH(&cpus->tids, cpus->pid);
}

/** List them again, and count those that were not in the last list. */
static size_t count_new_threads(struct xp_perf_cpus *cpus)
{
	g_autoptr(GHashTable) known = g_hash_table_new(g_int_hash, g_int_equal);
	XP_AUTO_FREE pid_t *last = cpus->tids.items;
	size_t count = 0;

	for (size_t i = 0; i < cpus->tids.count; i++)
		g_hash_table_add(known, &last[i]);
	memset(&cpus->tids, 0, sizeof(cpus->tids));
	list_threads(cpus);
	for (size_t i = 0; i < cpus->tids.count; i++)
		count += !g_hash_table_contains(known, &cpus->tids.items[i]);
	return count;
}

/** A thread's events wait for a CPU that is offline, but a ring for each possible one is too dear.
 */
static size_t count_cpus(pid_t pid)
{
	g_autofree char *present = NULL;

	if (pid < 0 ||
	    !g_file_get_contents("/sys/devices/system/cpu/present", &present, NULL, NULL))
		return get_nprocs_conf();
	const char *last = present + strlen(g_strchomp(present));

	while (last > present && g_ascii_isdigit(last[-1]))
		last--;
	return strtoul(last, NULL, 10) + 1;
}

static uint32_t wanted_stack_bytes(const struct xp_source_options *options)
{
	if (options->no_stacks)
		return 0;
	if (options->stack_bytes == XENPROF_FIT_USER_STACK)
		return MAX_STACK_BYTES;
	return XP_MIN((size_t)options->stack_bytes / 8 * 8, MAX_STACK_BYTES);
}

static size_t wanted_ring_bytes(const struct xp_source_options *options, uint32_t nr_events)
{
	const size_t wanted = (wanted_stack_bytes(options) + BARE_SAMPLE_BYTES) * SAMPLES_IN_RING *
	                      XP_MAX(options->hz / XP_DEFAULT_HZ, 1);
	const size_t most = ALL_RINGS_BYTES / get_nprocs() / nr_events;
	size_t size = MIN_RING_BYTES;

	if (options->ring_pages)
		return XP_MAX(options->ring_pages * 4 * KIB, size);
	while (size < wanted && 2 * size <= most)
		size *= 2;
	return size;
}

static void describe_events(struct xp_perf_cpus *cpus, const struct xp_source_options *options,
                            const struct xp_perf_plan *plan)
{
	const size_t ring_bytes = cpus->sample_ring_bytes;
	const size_t fitting = XP_MAX(ring_bytes / FEWEST_SAMPLES_IN_RING, MIN_STACK_BYTES);
	const size_t wanted = wanted_stack_bytes(options);
	const bool may_shrink = options->stack_bytes == XENPROF_FIT_USER_STACK;

	// For all processes, the agent has its own.
	cpus->task_ring_bytes =
		cpus->pid < 0 ? 0 : CLAMP(ring_bytes / 4, MIN_RING_BYTES, MAX_TASK_RING_BYTES);
	cpus->events[XP_PERF_TASKS] = xp_perf_dummy(cpus->pid >= 0, cpus->task_ring_bytes);
	for (size_t i = 0; i < cpus->nr_events; i++) {
		struct perf_event_attr *event = &cpus->events[i];

		*event = plan->events[i];
		event->read_format = PERF_FORMAT_LOST;
		event->watermark = 1;
		event->wakeup_watermark = ring_bytes / 4;
		xp_perf_sample_request(event, may_shrink ? XP_MIN(wanted, fitting) : wanted);
	}
	// Ours stay disabled. Those that a command inherits from us begin as it does.
	for (size_t i = 0; i <= XP_PERF_TASKS; i++) {
		cpus->events[i].disabled = 1;
		cpus->events[i].inherit = cpus->pid >= 0;
		cpus->events[i].enable_on_exec = !cpus->pid;
	}
}

static struct xp_error *check_opened(const struct xp_perf_cpus *cpus)
{
	for (size_t i = 0; i < cpus->count; i++)
		if (cpus->items[i].streams[0].ring.page)
			return NULL;
	errno = cpus->pid > 0 ? ESRCH : ENODEV;
	return xp_perf_refusal(cpus->pid);
}

/**
 * A thread that begins meanwhile may have inherited all the events, some or none, and to give it
 * its own could count it twice. So all are opened again. Leaves errno as a failure set it.
 */
static enum outcome open_all(struct xp_perf_cpus *cpus)
{
	for (int attaches = 1;; attaches++) {
		enum outcome outcome = OPENED;

		for (size_t i = 0; outcome == OPENED && i < cpus->count; i++)
			outcome = open_cpu(cpus, i);
		const int os_error = errno;

		cpus->nr_late_threads = count_new_threads(cpus);
		if (outcome == OPENED && (!cpus->nr_late_threads || attaches == MAX_ATTACHES))
			return OPENED;
		for (size_t i = 0; i < cpus->count; i++)
			close_cpu(&cpus->items[i]);
		errno = os_error;
		if (outcome != OPENED)
			return outcome;
	}
}

struct xp_error *xp_perf_cpus_open(const struct xp_source_options *options,
                                   const struct xp_perf_plan *plan, uint32_t nr_events, int epoll,
                                   struct xp_perf_cpus **out)
{
	XP_AUTO(xp_perf_cpus) cpus = xp_alloc(1, sizeof(*cpus));

	cpus->pid = options->pid ?: options->follows_command ? 0 : -1;
	cpus->nr_events = nr_events;
	cpus->epoll = epoll;
	cpus->count = count_cpus(cpus->pid);
	cpus->items = xp_alloc(cpus->count, sizeof(*cpus->items));
	list_threads(cpus);
	// What we may lock depends on the user's other profilers too, so only trying tells.
	for (cpus->sample_ring_bytes = wanted_ring_bytes(options, nr_events);;
	     cpus->sample_ring_bytes /= 2) {
		describe_events(cpus, options, plan);
		const enum outcome outcome = open_all(cpus);

		if (outcome == OPENED)
			break;
		if (outcome == REFUSED)
			return xp_perf_refusal(cpus->pid);
		if (cpus->sample_ring_bytes == MIN_RING_BYTES || options->ring_pages)
			return xp_perf_ring_refusal(cpus->sample_ring_bytes * nr_events +
			                            cpus->task_ring_bytes);
	}
	XP_TRY(check_opened(cpus));
	*out = XP_TAKE(cpus);
	return NULL;
}

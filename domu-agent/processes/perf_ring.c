// SPDX-License-Identifier: GPL-3.0-or-later
// Opening and draining perf's rings.
#include "domu-agent/processes/perf_ring.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "domu-agent/privsep/requests.h"
#include "domu-agent/system/procfs.h"

#define PAGE_BYTES 4096
#define MAX_RECORD_BYTES (PATH_MAX + 256)

static int open_event(struct perf_event_attr *event, int cpu)
{
	event->size = sizeof(*event);
	event->sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	event->sample_id_all = 1;
	event->use_clockid = 1;
	event->clockid = CLOCK_MONOTONIC_RAW;
	return syscall(SYS_perf_event_open, event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static int open_tracepoint(const char *name, uint64_t fields, int cpu)
{
	XP_AUTO_FREE char *id = xp_proc_read(NULL, "/sys/kernel/tracing/events/%s/id", name);
	struct perf_event_attr event = {
		.type = PERF_TYPE_TRACEPOINT,
		.config = id ? strtoull(id, NULL, 10) : 0,
		.sample_period = 1,
		.sample_type = fields,
	};

	return id ? open_event(&event, cpu) : -1;
}

/**
 * With cgroups of version 1, perf's ids may be of another hierarchy. And until the root has enabled
 * some controller, as systemd does, perf takes every thread to be in the root.
 */
static bool perf_knows_cgroups(void)
{
	XP_AUTO_FREE char *own = xp_proc_read(NULL, "/proc/self/cgroup");
	XP_AUTO_FREE char *enabled = xp_proc_read(NULL, "/sys/fs/cgroup/cgroup.subtree_control");

	return own && !strncmp(own, "0::", 3) && enabled && *enabled > ' ';
}

int xp_perf_event_open(enum xp_perf_stream stream, int cpu, size_t size)
{
	if (xp_is_sandboxed())
		return xp_sandbox_call_for_fd(&(struct xp_request){
			.type = XP_REQUEST_PERF_EVENT, .numbers = { stream, cpu, size } });
	if (stream == XP_PERF_MOVES)
		return open_tracepoint("cgroup/cgroup_attach_task", PERF_SAMPLE_RAW, cpu);
	if (stream == XP_PERF_EXITS)
		return perf_knows_cgroups() ? open_tracepoint("sched/sched_process_exit",
		                                              PERF_SAMPLE_CGROUP, cpu)
		                            : -1;

	const bool tasks = stream == XP_PERF_TASKS;
	struct perf_event_attr event = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.watermark = 1,
		.wakeup_watermark = size / 4,
		.mmap = tasks,
		.mmap2 = tasks,
		.comm = tasks,
		.comm_exec = tasks,
		.task = tasks,
		.ksymbol = tasks,
		.cgroup = tasks,
		.context_switch = !tasks,
	};
	int fd = open_event(&event, cpu);

	// Before 5.7, Linux does not announce new cgroups, nor before 5.1 the code that it
	// generates.
	event.cgroup = 0;
	if (fd < 0 && errno == EINVAL)
		fd = open_event(&event, cpu);
	event.ksymbol = 0;
	return fd < 0 && errno == EINVAL ? open_event(&event, cpu) : fd;
}

/** Returns -1 where the kernel lacks it, or tracefs is not mounted. */
static int add_to_ring(const struct xp_perf_ring *ring, enum xp_perf_stream stream, int cpu)
{
	int fd = xp_perf_event_open(stream, cpu, 0);

	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
		xp_close(&fd);
	return fd;
}

struct xp_error *xp_perf_ring_open(struct xp_perf_ring *ring, enum xp_perf_stream stream, int cpu,
                                   size_t size)
{
	int fd = xp_perf_event_open(stream, cpu, size);
	void *page =
		fd < 0 ? MAP_FAILED
		       : mmap(NULL, PAGE_BYTES + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED) {
		struct xp_error *error = xp_error_os("cannot follow the processes on CPU %d", cpu);

		xp_close(&fd);
		return xp_error_remedy(error,
		                       "run as root, on Linux 4.19 or later with perf events");
	}
	*ring = (struct xp_perf_ring){ .page = page, .fd = fd, .size = size };
	ring->exits_fd = stream == XP_PERF_TASKS ? add_to_ring(ring, XP_PERF_EXITS, cpu) : -1;
	ring->moves_fd = stream == XP_PERF_TASKS ? add_to_ring(ring, XP_PERF_MOVES, cpu) : -1;
	return NULL;
}

void xp_perf_ring_close(struct xp_perf_ring *ring)
{
	if (!ring->page)
		return;
	munmap(XP_TAKE(ring->page), PAGE_BYTES + ring->size);
	xp_close(&ring->exits_fd);
	xp_close(&ring->moves_fd);
	xp_close(&ring->fd);
}

bool xp_perf_ring_is_alive(const struct xp_perf_ring *ring)
{
	struct {
		uint64_t count, enabled_ns;
	} first, second;

	return ring->page && read(ring->fd, &first, sizeof(first)) > 0 &&
	       read(ring->fd, &second, sizeof(second)) > 0 && second.enabled_ns > first.enabled_ns;
}

bool xp_perf_ring_drain(struct xp_perf_ring *ring, uint64_t until,
                        void (*take)(void *context, const struct perf_event_header *record),
                        void *context)
{
	if (!ring->page)
		return true;
	const char *data = (const char *)ring->page + PAGE_BYTES;
	const uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->page->data_tail, joined[MAX_RECORD_BYTES / 8];
	// The kernel reports a loss only with the next record that fits, which may come late.
	bool is_whole = head - tail + MAX_RECORD_BYTES < ring->size;

	while (tail != head) {
		const size_t at = tail & (ring->size - 1), room = ring->size - at;
		const struct perf_event_header *record = (const void *)(data + at);
		const size_t size = record->size;

		if (size > sizeof(joined) ||
		    size < sizeof(*record) + sizeof(struct xp_perf_stamp)) {
			is_whole = false;
			tail = head;
			break;
		}
		if (size > room) {
			memcpy(mempcpy(joined, record, room), data, size - room);
			record = (const void *)joined;
		}
		if (xp_perf_stamp_of(record)->time > until)
			break;
		if (record->type == PERF_RECORD_LOST)
			is_whole = false;
		else
			take(context, record);
		tail += size;
	}
	__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
	return is_whole;
}

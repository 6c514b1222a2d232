// SPDX-License-Identifier: GPL-3.0-or-later
// Opening the events that follow a whole machine.
#include "domu-agent/processes/perf_ring.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "domu-agent/privsep/requests.h"
#include "domu-agent/system/procfs.h"

static int open_tracepoint(const char *name, uint64_t fields, int cpu)
{
	XP_AUTO_FREE char *id = xp_proc_read(NULL, "/sys/kernel/tracing/events/%s/id", name);
	struct perf_event_attr event = {
		.type = PERF_TYPE_TRACEPOINT,
		.config = id ? strtoull(id, NULL, 10) : 0,
		.sample_period = 1,
		.sample_type = fields,
	};

	return id ? xp_perf_open(event, -1, cpu) : -1;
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
	struct perf_event_attr event = xp_perf_dummy(tasks, size);

	event.ksymbol = event.cgroup = tasks;
	event.context_switch = !tasks;
	int fd = xp_perf_open(event, -1, cpu);

	// Before 5.7, Linux does not announce new cgroups, nor before 5.1 the code that it
	// generates.
	event.cgroup = 0;
	if (fd < 0 && errno == EINVAL)
		fd = xp_perf_open(event, -1, cpu);
	event.ksymbol = 0;
	return fd < 0 && errno == EINVAL ? xp_perf_open(event, -1, cpu) : fd;
}

/** Returns -1 where the kernel lacks it, or tracefs is not mounted. */
static int add_to_ring(const struct xp_perf_feed *feed, enum xp_perf_stream stream, int cpu)
{
	int fd = xp_perf_event_open(stream, cpu, 0);

	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, feed->fd))
		xp_close(&fd);
	return fd;
}

struct xp_error *xp_perf_feed_open(struct xp_perf_feed *feed, enum xp_perf_stream stream, int cpu,
                                   size_t size)
{
	int fd = xp_perf_event_open(stream, cpu, size);

	if (fd < 0 || !xp_perf_ring_map(&feed->ring, fd, size)) {
		struct xp_error *error = xp_error_os("cannot follow the processes on CPU %d", cpu);

		xp_close(&fd);
		return xp_error_remedy(error,
		                       "run as root, on Linux 4.19 or later with perf events");
	}
	feed->fd = fd;
	feed->exits_fd = stream == XP_PERF_TASKS ? add_to_ring(feed, XP_PERF_EXITS, cpu) : -1;
	feed->moves_fd = stream == XP_PERF_TASKS ? add_to_ring(feed, XP_PERF_MOVES, cpu) : -1;
	return NULL;
}

void xp_perf_feed_close(struct xp_perf_feed *feed)
{
	if (!feed->ring.page)
		return;
	xp_perf_ring_unmap(&feed->ring);
	xp_close(&feed->exits_fd);
	xp_close(&feed->moves_fd);
	xp_close(&feed->fd);
}

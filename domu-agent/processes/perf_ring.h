// SPDX-License-Identifier: GPL-3.0-or-later
// One CPU's stream of perf records, from an event that counts nothing and from two tracepoints.
#pragma once

#include "lib/perf/ring.h"
#include "lib/util/error.h"

enum xp_perf_stream {
	XP_PERF_TASKS,
	XP_PERF_SWITCHES,
	// These are tracepoints, whose samples go to the ring of XP_PERF_TASKS.
	XP_PERF_EXITS, // each has the id of the thread's cgroup
	XP_PERF_MOVES, // between cgroups; each has the raw record that this file describes
};

#define XP_MOVES_FORMAT "/sys/kernel/tracing/events/cgroup/cgroup_attach_task/format"

struct xp_perf_feed {
	struct xp_perf_ring ring;
	int fd, exits_fd, moves_fd; // while the ring is open. The last two may be -1
};

/** The event alone, which takes privileges. Returns its descriptor, or -1. */
int xp_perf_event_open(enum xp_perf_stream stream, int cpu, size_t size);
/** @size is a power of two. The descriptor becomes readable when a quarter of it is used. */
XP_RESULT xp_perf_feed_open(struct xp_perf_feed *feed, enum xp_perf_stream stream, int cpu,
                            size_t size);
void xp_perf_feed_close(struct xp_perf_feed *feed);

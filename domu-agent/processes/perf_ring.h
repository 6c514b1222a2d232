// SPDX-License-Identifier: GPL-3.0-or-later
// One CPU's stream of perf records, from an event that counts nothing and from two tracepoints.
#pragma once

#include <linux/perf_event.h>

#include "lib/util/error.h"

enum xp_perf_stream {
	XP_PERF_TASKS,
	XP_PERF_SWITCHES,
	// These are tracepoints, whose samples go to the ring of XP_PERF_TASKS.
	XP_PERF_EXITS, // each has the id of the thread's cgroup
	XP_PERF_MOVES, // between cgroups; each has the raw record that this file describes
};

#define XP_MOVES_FORMAT "/sys/kernel/tracing/events/cgroup/cgroup_attach_task/format"

/** What begins a sample, and ends every other record. */
struct xp_perf_stamp {
	uint32_t pid, tid;
	uint64_t time; // by xp_guest_now()
};

struct xp_perf_ring {
	struct perf_event_mmap_page *page; // NULL while it is closed
	int fd, exits_fd, moves_fd;        // the last two may be -1
	size_t size;
};

/** The event alone, which takes privileges. Returns its descriptor, or -1. */
int xp_perf_event_open(enum xp_perf_stream stream, int cpu, size_t size);
/** @size is a power of two. The descriptor becomes readable when a quarter of it is used. */
XP_RESULT xp_perf_ring_open(struct xp_perf_ring *ring, enum xp_perf_stream stream, int cpu,
                            size_t size);
void xp_perf_ring_close(struct xp_perf_ring *ring);
/** False once its CPU has been offline, which ends the event for good. */
bool xp_perf_ring_is_alive(const struct xp_perf_ring *ring);

/** Take each record up to time @until. Returns false if the kernel may have dropped any. */
bool xp_perf_ring_drain(struct xp_perf_ring *ring, uint64_t until,
                        void (*take)(void *context, const struct perf_event_header *record),
                        void *context);

static inline const struct xp_perf_stamp *xp_perf_stamp_of(const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return (const struct xp_perf_stamp *)(record + 1);
	return (const struct xp_perf_stamp *)((const char *)record + record->size) - 1;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// A session's perf events on each CPU, with their rings.
#pragma once

#include "coordinator/perf/plan.h"

// The events that are sampled, and then one that counts time and tells of processes.
#define XP_PERF_TASKS XENPROF_MAX_EVENTS

/** One event on one CPU, for each thread that is followed. They all write to the first's ring. */
struct xp_perf_stream {
	XP_ARRAY(int) fds;
	struct xp_perf_ring ring;
};

struct xp_perf_cpu {
	struct xp_perf_stream streams[XP_PERF_TASKS + 1];
};

struct xp_perf_cpus {
	pid_t pid; // whose threads are followed: 0 for those that we start, and -1 for all
	XP_ARRAY(pid_t) tids;
	size_t nr_late_threads; // that began as the events were opened, and may lack some
	uint32_t nr_events;
	struct perf_event_attr events[XP_PERF_TASKS + 1];
	size_t sample_ring_bytes, task_ring_bytes;
	int epoll; // readable when a ring is filling
	size_t count;
	struct xp_perf_cpu *items;
};

/** Open @plan's @nr_events on each CPU, disabled, with the largest rings that are allowed. */
XP_RESULT xp_perf_cpus_open(const struct xp_source_options *options,
                            const struct xp_perf_plan *plan, uint32_t nr_events, int epoll,
                            struct xp_perf_cpus **out);
void xp_perf_cpus_drop(struct xp_perf_cpus **cpus);
/** For all processes: whether @cpu's events still run. They end when it goes offline. */
bool xp_perf_cpu_is_alive(const struct xp_perf_cpus *cpus, size_t cpu);
/** Close @cpu's events, and if it is online open them again, enabled. */
void xp_perf_cpu_reopen(struct xp_perf_cpus *cpus, size_t cpu);

/** As read() gives them. */
struct xp_perf_counts {
	uint64_t events;
	uint64_t lost; // samples that had no room; 0 if this Linux does not say
};

struct xp_perf_counts xp_perf_stream_counts(const struct xp_perf_stream *stream);

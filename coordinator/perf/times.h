// SPDX-License-Identifier: GPL-3.0-or-later
// The CPU time of what a session by perf follows, whether or not it is sampled.
#pragma once

#include "coordinator/perf/cpus.h"

/** All zeros is before the first reading. Release it with free(times.cpus). */
struct xp_perf_times {
	struct xp_perf_cpu_time {
		uint64_t enabled_ns, running_ns; // by its present events
		uint64_t earlier_ns;             // by those that ended when it went offline
		uint64_t first_idle_ns, idle_ns;
		uint64_t busy_ns; // the most so far, as idle time comes in whole ticks
	} * cpus;
	uint64_t next_reading_ns;
};

/**
 * Append each CPU's time to @out. Unless it @counts_idle, that of all processes leaves idling out.
 * Where readings are dear, those before the @is_last may be some seconds old.
 */
void xp_perf_times_read(struct xp_perf_times *times, const struct xp_perf_cpus *cpus,
                        bool counts_idle, bool is_last, xp_runstates *out);
/** Call this before the events of @cpu are opened again. */
void xp_perf_times_restart(struct xp_perf_times *times, size_t cpu);

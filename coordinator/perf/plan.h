// SPDX-License-Identifier: GPL-3.0-or-later
// Which events a session by perf samples, given what the user asked and what Linux allows.
#pragma once

#include "coordinator/sources/source.h"
#include "lib/perf/ring.h"

struct xp_perf_plan {
	struct perf_event_attr events[XENPROF_MAX_EVENTS]; // what to count, where, and how often
	char names[XENPROF_MAX_EVENTS][XENPROF_NAME_BYTES];
	bool sees_kernel, wants_kernel;
};

/** Fill in @plan, and the events, traits, reason and note of @source, which refers to @plan. */
XP_RESULT xp_perf_plan(const struct xp_source_options *options, struct xp_perf_plan *plan,
                       struct xp_source *source);
/** The name of one of the events that need no counter, or NULL after the last. */
const char *xp_perf_software_event(size_t index);
/** The rate at which this machine's cycle counter runs, or 0 if it has none that works. */
uint64_t xp_perf_cycles_per_second(void);
/** These are NULL if Linux lets us sample those. */
XP_RESULT xp_perf_check_own_processes(void);
XP_RESULT xp_perf_check_all_processes(void);
/** Whether Linux lets us sample its own code. */
bool xp_perf_sees_kernel(void);

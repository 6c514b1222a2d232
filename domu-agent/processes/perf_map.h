// SPDX-License-Identifier: GPL-3.0-or-later
// Finding the /tmp/perf-PID.map that a process has written.
#pragma once

#include "lib/process/tasks.h"

/** Open the perf map that process @pid may use, or return -1. This takes privileges. */
int xp_perf_map_open(uint32_t pid);
/** The same, unless the map is left from an earlier process with that pid. */
int xp_perf_map_open_current(const struct xp_process *process);
/** A set of xp_runtime_trait, by the options of a JVM on its command line. */
unsigned int xp_runtime_traits(const struct xp_process *process);

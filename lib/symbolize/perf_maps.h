// SPDX-License-Identifier: GPL-3.0-or-later
// Naming generated code from perf maps that were written after it was sampled.
#pragma once

#include "lib/recording/tables.h"
#include "lib/util/error.h"

/** A line of the perf map of process @pid. */
struct xp_jit_name {
	uint64_t start, end;
	uint32_t domain, pid;
	uint32_t symbol; // a string
};

typedef XP_ARRAY(struct xp_jit_name) xp_jit_names;

/** Add those that agents have put in @recording. */
void xp_jit_names_recorded(struct xp_recording *recording, xp_jit_names *names);
/** The process that the map at @path is for, by its name. */
XP_RESULT xp_pid_of_perf_map(const char *path, uint32_t *pid);
/** Add the lines of that map. *@is_javas is set if a JVM wrote it. */
XP_RESULT xp_jit_names_read(struct xp_recording *recording, const char *path, uint32_t domain,
                            xp_jit_names *names, bool *is_javas);

/**
 * Name the frames that have no name, and return how many. Lines that overlap name nothing, as a map
 * does not say when each held. @recording must have its pids. This reorders @names.
 */
size_t xp_jit_names_apply(struct xp_recording *recording, xp_jit_names *names);

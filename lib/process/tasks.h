// SPDX-License-Identifier: GPL-3.0-or-later
// A machine's threads and processes as they were at each moment of the recent past.
#pragma once

#include <uthash.h>

#include "lib/process/jit.h"

#define XP_COMM_BYTES 16

/** One program in one process: an exec begins another. */
struct xp_process {
	uint32_t references, nr_threads; // versions of threads: all, and those that last
	uint32_t pid, parent;
	bool is_kernel;
	uint64_t serial; // never used again
	uint64_t forked; // 0 if it was there before anyone looked
	struct xp_regions *mappings;
	struct xp_jit *jit; // made on first use
	// Which guest it works for, as cached by the namer:
	uint16_t serves;
	uint64_t serves_until;
	uint64_t moved; // when any of its threads last changed its cgroup, or 0
};

/** A thread under one name, in one program. */
struct xp_task {
	uint32_t tid;
	char name[XP_COMM_BYTES];
	uint64_t since, until; // until is 0 while it lasts
	// Its cgroup, as cached by the namer:
	uint32_t cgroup;
	uint64_t cgroup_seen;
	struct xp_process *process;
	struct xp_task *older, *newer, *next_retired;
	UT_hash_handle hh;
};

/** It starts as zeros, with the providers filled in. */
struct xp_tasks {
	struct xp_providers providers;
	struct xp_jit_pool jits;
	struct xp_task *newest; // by tid
	struct xp_task *first_retired, *last_retired;
	size_t nr_retired;
	uint64_t serial;
	uint64_t updated;     // all events up to this time are in, if there are any
	uint64_t valid_since; // nothing is known of earlier moments
};

void xp_tasks_clear(struct xp_tasks *tasks);

/** Add a thread that is already running. Its leader comes first. */
struct xp_task *xp_tasks_add(struct xp_tasks *tasks, uint32_t pid, uint32_t tid, const char *name);

/** Events, in order of time. A fork returns the new thread, or NULL if it was known. */
struct xp_task *xp_tasks_fork(struct xp_tasks *tasks, uint32_t parent_tid, uint32_t pid,
                              uint32_t tid, uint64_t time);
void xp_tasks_rename(struct xp_tasks *tasks, uint32_t pid, uint32_t tid, const char *name,
                     bool is_exec, uint64_t time);
void xp_tasks_exit(struct xp_tasks *tasks, uint32_t tid, uint64_t time);
/** Forget what ended before @time. */
void xp_tasks_reap(struct xp_tasks *tasks, uint64_t time);

/** Whether the machine has a process @pid now. */
bool xp_tasks_process_exists(const struct xp_tasks *tasks, uint32_t pid);
/** The latest version of thread @tid, or NULL. */
struct xp_task *xp_tasks_newest(const struct xp_tasks *tasks, uint32_t tid);
/** The latest program of process @pid, or NULL. */
struct xp_process *xp_tasks_process(const struct xp_tasks *tasks, uint32_t pid);
/** Thread @tid of process @pid as it was at @when, or NULL if that is not known. */
const struct xp_task *xp_tasks_find(const struct xp_tasks *tasks, uint32_t pid, uint32_t tid,
                                    struct xp_time_bounds when);

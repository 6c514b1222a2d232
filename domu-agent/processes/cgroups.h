// SPDX-License-Identifier: GPL-3.0-or-later
// Threads' cgroups. A living thread's is read from /proc when it is first sampled, and again after
// it has moved. Perf tells that of a thread that exits.
#pragma once

#include "lib/process/tasks.h"
#include "lib/util/intern.h"

/** All zeros is empty, and sees no moves. */
struct xp_cgroups {
	bool sees_moves;
	uint64_t cleared; // what was seen before this time is void
	struct xp_intern paths, ids;
	XP_ARRAY(uint32_t) path_of_id;
};

void xp_cgroups_clear(struct xp_cgroups *cgroups);

/** Events, in order of time. @task may be NULL. */
void xp_cgroups_created(struct xp_cgroups *cgroups, uint64_t id, const char *path, uint64_t time);
void xp_cgroups_exiting(struct xp_cgroups *cgroups, struct xp_task *task, uint64_t id,
                        uint64_t time);

/** The path of @task's cgroup at @when, or NULL if it is not known. It lasts until the next call.
 */
const char *xp_cgroups_find(struct xp_cgroups *cgroups, const struct xp_task *task,
                            struct xp_time_bounds when, uint64_t now);

/** The path that matters in @text, a /proc/PID/cgroup, which this changes; or NULL. */
const char *xp_cgroup_parse(char *text);
/** The path of the cgroup with @id, which takes privileges; or NULL. The caller frees it. */
char *xp_cgroup_path_of(uint64_t id);

// SPDX-License-Identifier: GPL-3.0-or-later
// The processes that are already running, as /proc shows them.
#pragma once

#include "lib/process/tasks.h"

/** Replace what @tasks knows with what is running now. */
void xp_proc_scan(struct xp_tasks *tasks);
/** Add one process, with its threads. */
void xp_proc_scan_process(struct xp_tasks *tasks, uint32_t pid);
/** Give a new kernel thread the name that it has now, or none if it has gone. */
void xp_proc_name_kernel_thread(struct xp_task *task);
/** Parse a line of /proc/PID/maps. Returns its path, within @line, or NULL if it is not code. */
char *xp_proc_parse_mapping(char *line, struct xp_region *out, uint64_t *size);

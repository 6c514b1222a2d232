// SPDX-License-Identifier: GPL-3.0-or-later
// The perf map that a JIT's process holds open. No other file of a guest's is read for its text.
#pragma once

#include "lib/linux_task/running_task.h"

/** The descriptor of the map that is named for @task's process, or -1. */
int xp_task_find_perf_map(const struct xp_linux_reader *reader, const struct xp_running_task *task);
/** The address_space of descriptor @fd if it is still that map, or 0. */
uint64_t xp_task_perf_map_pages(const struct xp_linux_reader *reader,
                                const struct xp_running_task *task, int fd);

// SPDX-License-Identifier: GPL-3.0-or-later
// The paths of a guest's files and cgroups. Each is for the caller to free, or NULL.
#pragma once

#include "lib/linux_task/running_task.h"

/** As @task's /proc/PID/maps gives the struct file at @file, which is in use. */
char *xp_path_of_file(const struct xp_linux_reader *reader, const struct xp_running_task *task,
                      uint64_t file);
/** Of @task's program, if that file is unchanged. The task may be gone. */
char *xp_path_of_program(const struct xp_linux_reader *reader, const struct xp_running_task *task);
/**
 * Of the file whose pages are in @address_space. That does not say where it is mounted, so this
 * is its name alone unless it is on the mount of @task's program.
 */
char *xp_path_of_pages(const struct xp_linux_reader *reader, const struct xp_running_task *task,
                       uint64_t address_space);
/** The last part of the path of the struct file at @file. */
char *xp_name_of_file(const struct xp_linux_reader *reader, uint64_t file);

/**
 * Of the cgroup that @task was in, if that is still there: in the pids hierarchy if that is of
 * version 1 and has it below the root, or else in the unified one.
 */
char *xp_path_of_cgroup(const struct xp_linux_reader *reader, const struct xp_running_task *task);

// SPDX-License-Identifier: GPL-3.0-or-later
// One value from a file of /proc that has a label on each line.
#pragma once

#include <sys/types.h>

/** The rest of the first line of @path that starts with @label, or "". The caller frees it. */
char *xp_proc_field(const char *path, const char *label);
/** The same, of /proc/PID/status. */
char *xp_status_field(pid_t pid, const char *label);

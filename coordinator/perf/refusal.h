// SPDX-License-Identifier: GPL-3.0-or-later
// Why Linux refuses a perf event or its ring, and what to do about that.
#pragma once

#include <sys/types.h>

#include "lib/util/error.h"

/** The value of the sysctl kernel.@name, or @otherwise if there is none. */
long xp_kernel_setting(const char *name, long otherwise);

/** From errno, for an event of the user's code in process @pid: 0 is ourselves, and -1 is all. */
XP_RESULT xp_perf_refusal(pid_t pid);
/** For an event that was refused only because it counts in the kernel. */
XP_RESULT xp_perf_kernel_refusal(void);
/** From errno, when the smallest rings, of @bytes for each CPU, could not be mapped. */
XP_RESULT xp_perf_ring_refusal(size_t bytes);
/** NULL if /proc/kallsyms shows us its addresses. */
XP_RESULT xp_perf_check_kallsyms(void);

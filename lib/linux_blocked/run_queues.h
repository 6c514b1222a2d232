// SPDX-License-Identifier: GPL-3.0-or-later
// What a sealed Linux guest's scheduler counts: blocked threads, and idle time with I/O pending.
#pragma once

#include "lib/blocked/threads.h"
#include "lib/linux_task/layout.h"

#define XP_MAX_RUN_QUEUES 512

struct xp_linux_run_queues {
	uint64_t bases, online, nr_cpus; // the addresses of the kernel's variables
	// From a CPU's base, or -1.
	int64_t nr_uninterruptible, idle_sleeptime, iowait_sleeptime;
	// The CPUs that are read. Most possible ones have never been online, and count nothing.
	uint64_t cpus[XP_MAX_RUN_QUEUES / 64];
	bool has_cpus;
};

/** False if this kernel does not show them. */
bool xp_linux_run_queues_find(const struct xp_linux_kernel *kernel, const struct xp_btf *btf,
                              struct xp_linux_run_queues *out);
/** Returns how many CPUs were read, or 0 if one could not be. */
uint32_t xp_linux_run_queues_read(struct xp_linux_run_queues *queues,
                                  const struct xp_linux_reader *reader, struct xp_run_queues *out);

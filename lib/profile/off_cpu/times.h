// SPDX-License-Identifier: GPL-3.0-or-later
// The kinds of time that a profile can show, and what surveys and samples of waits add up to.
#pragma once

/** Bits. A profile with none of them shows CPU time, idle included. */
enum xp_shown {
	XP_SHOW_RUNNING = 1 << 0, // CPU time, but not idle
	XP_SHOW_WAITING = 1 << 1, // vCPUs' waits for a CPU
	XP_SHOW_BLOCKED = 1 << 2, // threads in uninterruptible sleep, and vCPUs' waits for QEMU
	XP_SHOW_OFF_CPU = XP_SHOW_WAITING | XP_SHOW_BLOCKED,
	XP_SHOW_WALL_CLOCK = XP_SHOW_RUNNING | XP_SHOW_OFF_CPU,
};

/** Of one domain. All are sums, so those of two recordings can be added. */
struct xp_off_cpu_times {
	double existed_ns;
	double scheduled_ns;                // the part of that in recordings that have the schedule
	double surveyed_ns, io_surveyed_ns; // the parts of that with a survey, and with I/O wait's
	double threads_ns;                  // blocked, summed over threads
	double io_wait_ns, qemu_ns;         // summed over vCPUs
};

static inline void xp_off_cpu_times_add(struct xp_off_cpu_times *sum,
                                        const struct xp_off_cpu_times *part)
{
	sum->existed_ns += part->existed_ns;
	sum->scheduled_ns += part->scheduled_ns;
	sum->surveyed_ns += part->surveyed_ns;
	sum->io_surveyed_ns += part->io_surveyed_ns;
	sum->threads_ns += part->threads_ns;
	sum->io_wait_ns += part->io_wait_ns;
	sum->qemu_ns += part->qemu_ns;
}

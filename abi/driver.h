/* SPDX-License-Identifier: MIT */
/*
 * Between a guest's driver and its agent. The context buffer is kept while /dev/xenprof is open,
 * which one process at a time may do.
 */
#ifndef XENPROF_ABI_DRIVER_H
#define XENPROF_ABI_DRIVER_H

#include "context.h"

#define XENPROF_DEVICE "xenprof"

/* The words of xenprof_context.opaque. */
#define XENPROF_WORD_PREVIOUS_IDS 0 /* the thread before this one: pid, and tid << 32 */
#define XENPROF_WORD_PREVIOUS_TOP 1 /* the top of its kernel stack, used until the switch ends */
#define XENPROF_WORD_SERVES 2       /* 1 + the domid whose packets netback is handling, or 0 */
#define XENPROF_WORD_TOP 3          /* the top of this thread's kernel stack */

struct xenprof_driver_pages {
	uint64_t count;
	uint64_t gfns[XENPROF_MAX_CONTEXT_PAGES];
};

/* Xen's system time, between two readings of CLOCK_MONOTONIC_RAW. */
struct xenprof_driver_time {
	uint64_t before_ns, xen_ns, after_ns;
};

#define XENPROF_IOCTL_PAGES _IOR('X', 0xf0, struct xenprof_driver_pages)
#define XENPROF_IOCTL_TIME _IOR('X', 0xf1, struct xenprof_driver_time)

#endif

/* SPDX-License-Identifier: MIT */
/* What the sampler says about the schedule. A stint is one vCPU's unbroken time on a CPU. */
#ifndef XENPROF_ABI_STINT_H
#define XENPROF_ABI_STINT_H

/* What keeps a vCPU from being runnable. */
#define XENPROF_HELD_NOT 0     /* nothing, or a cap */
#define XENPROF_HELD_BLOCKED 1 /* it sleeps until its next event */
#define XENPROF_HELD_IN_XEN 2  /* it waits for its device model, or on one of Xen's queues */
#define XENPROF_HELD_OTHER 3   /* its domain is paused; or it is down, or moving to another CPU */

/*
 * Written when the stint is first seen: on the next entry to the scheduler, or within
 * XENPROF_STINT_DELAY_NS. It ends where the CPU's next one starts. The times in each state are
 * Xen's own sums for the vCPU, as they stood at the start.
 */
struct xenprof_stint {
	uint64_t start_ns;
	uint64_t runnable_ns, offline_ns;
	uint16_t running_ns; /* the low bits: enough to tell whether a stint was missed */
	uint16_t domid, vcpu;
	uint8_t previous_held; /* XENPROF_HELD_*, of the vCPU before, as it entered the scheduler */
	uint8_t reserved;
};
#define XENPROF_STINT_DELAY_NS 100000000

/* In place of a domid. Nothing is known of the CPU until its next stint. */
#define XENPROF_STINT_LOST 0xffff    /* the ring is full */
#define XENPROF_STINT_STOPPED 0xfffe /* the session has stopped, or the CPU is going offline */

_Static_assert(sizeof(struct xenprof_stint) == 32, "xenprof_stint is ABI");

#endif

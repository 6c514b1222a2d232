/* SPDX-License-Identifier: MIT */
/*
 * Exact counts for each vCPU, as they appear in control.h. Counting is apart from any session, and
 * may run beside one. It is OPEN, RESERVE, START, then SYNC and READ at will, and CLOSE.
 */
#ifndef XENPROF_ABI_STAT_H
#define XENPROF_ABI_STAT_H

#include "counters.h"
#include "sample.h"

/* EBUSY while another process counts. As with a session, the end of the port ends the counting. */
#define XENPROF_STAT_OPEN 0
/* Make room for count vCPUs in all. One call allocates only a few, and then gives EAGAIN. */
#define XENPROF_STAT_RESERVE 1
/* Count from now on, with the first count events. EAGAIN while a CPU comes or goes. */
#define XENPROF_STAT_START 2
/* Have each CPU add the time and the events of the vCPU that it is running. */
#define XENPROF_STAT_SYNC 3
/* List the totals since START, from the vCPU at cursor. The cursor comes back as 0 at the end. */
#define XENPROF_STAT_READ 4
/* Take back the room of a domain that has gone. */
#define XENPROF_STAT_FORGET 5
/* EAGAIN while a CPU comes or goes. */
#define XENPROF_STAT_CLOSE 6

#define XENPROF_STAT_EVENTS 4
#define XENPROF_STAT_MAX_VCPUS 16384
#define XENPROF_STAT_VCPU_BYTES 8192
#define XENPROF_STAT_VCPU_ROWS 272 /* at most; READ needs room for so many */

struct xenprof_stat {
	uint32_t action;
	uint32_t pid, port; /* OPEN: in, and out */
	uint32_t count;     /* READ: in, the room in rows; out, how many there are */
	uint32_t cursor;
	uint32_t domid;
	uint32_t unseen; /* out from START: XENPROF_STAT_UNSEEN_*, for what this Xen cannot count */
	uint32_t reserved;
	uint64_t rows;          /* address of an array of struct xenprof_stat_row */
	uint64_t time_ns;       /* out from START and SYNC */
	uint64_t lost;          /* out from SYNC: what came for a vCPU that had no room */
	struct xenprof_pmu pmu; /* out from OPEN; a running session's counters are not free */
	struct xenprof_counter events[XENPROF_STAT_EVENTS]; /* their periods are not used */
};
#define XENPROF_STAT_UNSEEN_PV_HYPERCALLS 1
#define XENPROF_STAT_UNSEEN_PV_TRAPS 2
#define XENPROF_STAT_UNSEEN_VM_EXITS 4 /* and so HVM guests' hypercalls */
#define XENPROF_STAT_UNSEEN_MULTICALLS 8
#define XENPROF_STAT_UNSEEN_DELIVERIES 16
#define XENPROF_STAT_UNSEEN_SWITCHES 32 /* and so running time and the counters' events */

/* A domain has rows for each vCPU, and the same cause may come more than once. */
struct xenprof_stat_row {
	uint16_t domid;
	struct xenprof_cause cause; /* a sample's, or of a kind below */
	uint64_t count;
	uint64_t ticks;   /* of the TSC */
	uint64_t longest; /* in ticks, since the last READ */
};
#define XENPROF_STAT_RUNNING 0x100  /* it has only ticks */
#define XENPROF_STAT_SWITCH 0x101   /* away from the vCPU */
#define XENPROF_STAT_DELIVERY 0x102 /* number: XENPROF_DELIVERY_* */
#define XENPROF_STAT_COUNTER 0x103  /* number: the event; ticks: for how long it was counted */

/* The kind of event channel that was made pending for the vCPU. */
#define XENPROF_DELIVERY_INTERDOMAIN 0
#define XENPROF_DELIVERY_PIRQ 1
#define XENPROF_DELIVERY_VIRQ 2
#define XENPROF_DELIVERY_IPI 3
#define XENPROF_NR_DELIVERIES 4

_Static_assert(sizeof(struct xenprof_stat) == 176, "xenprof_stat is ABI");
_Static_assert(sizeof(struct xenprof_stat_row) == 32, "xenprof_stat_row is ABI");

#endif

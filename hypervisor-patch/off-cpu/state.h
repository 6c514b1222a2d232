/* SPDX-License-Identifier: GPL-2.0-only */
/* What each CPU keeps for sampling waits. */
#ifndef XENPROF_OFF_CPU_STATE_H
#define XENPROF_OFF_CPU_STATE_H

#include <xen/cache.h>
#include <xen/types.h>

#define WAIT_SETS_PER_CPU 16
#define WAIT_WAYS 4
#define WAIT_TIME_SHIFT 10 /* so the times below wrap after 73 minutes */

/* A vCPU as it last entered the scheduler. */
struct departure {
    uint32_t vcpu;              /* see vcpu_tag(); 0 if the slot is free */
    uint32_t runnable, offline; /* Xen's sums */
    uint32_t stint;             /* its start, above a XENPROF_HELD_* */
};

struct cpu_waits {
    uint64_t entered_tsc; /* the scheduler, last time */
    unsigned int gap;     /* between its recent entries, in ticks of the TSC */
    bool looks;           /* at the vCPU that comes next */
    unsigned int random;
    bool writing;        /* to the sample ring, which an NMI must leave alone */
    s_time_t paid_until; /* for the samples so far, at the session's rate */

    /* Xen has no room in a vCPU. This is one part of a table for all CPUs. */
    struct departure departures[WAIT_SETS_PER_CPU]
                               [WAIT_WAYS] __cacheline_aligned;
};

#endif /* XENPROF_OFF_CPU_STATE_H */

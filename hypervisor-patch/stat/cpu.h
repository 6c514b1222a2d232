/* SPDX-License-Identifier: GPL-2.0-only */
/* Giving each CPU's time and hardware events to the vCPU that it runs. */
#ifndef XENPROF_STAT_CPU_H
#define XENPROF_STAT_CPU_H

#include "stat/tally.h"
#include "x86/pmu.h"

struct stat_cpu {
    const struct vcpu *running; /* only compared, since it may be stale */
    struct tally *tally;        /* its own, or NULL if there was no spare */
    uint64_t arrived;           /* the TSC when it was switched in */
    uint64_t since;             /* and when its tally was last added to */
    uint64_t scheduling;        /* and when the scheduler was entered, or 0 */
    uint64_t lost;
    domid_t domid;
    unsigned int vcpu_id;

    bool is_counting; /* the counters are programmed */
    uint64_t value_mask, global_bits;
    uint64_t values[XENPROF_STAT_EVENTS];
    struct counter counters[XENPROF_STAT_EVENTS];
} __cacheline_aligned;

struct counting {
    struct stat_cpu *cpus; /* NULL unless counting */
    unsigned int nr_events;
    struct xenprof_counter events[XENPROF_STAT_EVENTS];
};

extern struct counting xenprof_counting;

/* All of these need interrupts off, which keeps the result valid. */
static always_inline struct stat_cpu *this_stat_cpu(void)
{
    struct stat_cpu *cpus = ACCESS_ONCE(xenprof_counting.cpus);

    return cpus ? &cpus[smp_processor_id()] : NULL;
}

static always_inline void xenprof_stat_note_scheduling(void)
{
    struct stat_cpu *c = this_stat_cpu();

    if ( unlikely(c) )
        c->scheduling = rdtsc();
}

void xenprof_stat_switch_to(struct stat_cpu *c, const struct vcpu *next);
/* For on_selected_cpus(). The first also starts a CPU, or restarts it. */
void cf_check xenprof_stat_sync_here(void *unused);
void cf_check xenprof_stat_stop_here(void *unused);

#endif /* XENPROF_STAT_CPU_H */

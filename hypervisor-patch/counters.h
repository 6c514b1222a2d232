/* SPDX-License-Identifier: GPL-2.0-only */
/* The counters source, as the rest of the sampler sees it. */
#ifndef XENPROF_COUNTERS_H
#define XENPROF_COUNTERS_H

#include <xen/sched.h>

#include "abi/control.h"

#define MAX_EVENTS ARRAY_SIZE(((struct xenprof_start_op *)NULL)->events)

struct counter {
    unsigned int select_msr, count_msr;
    uint64_t start;        /* minus the period, as the MSR takes it */
    unsigned int weight;   /* the period, in those that were asked for */
    unsigned int max_skid; /* that the next period can absorb */
    unsigned int budget;   /* samples left before the period is changed */
    unsigned int budget_at_tick;
    bool relax, stalled;
};

struct cpu_counters {
    struct counter counters[MAX_EVENTS];
    unsigned int nr_counters; /* 0 unless they are programmed */
    bool is_alone;            /* one of them is, and there is no watchdog */
    uint64_t sign_bit;
    uint64_t global_bits, saved_global_control;
    unsigned int saved_lvtpc;
    bool stray_nmi_expected;
};

struct sampler_cpu;

/* pmu.c */
void xenprof_pmu_probe(struct xenprof_info *info);

/* counters.c */
int xenprof_counters_claim(void);
bool xenprof_counters_release(void);
bool xenprof_refuses_microcode(void);
void xenprof_counters_start(struct sampler_cpu *c);
void xenprof_counters_stop(struct sampler_cpu *c);
void xenprof_counters_tick(struct sampler_cpu *c);

#endif /* XENPROF_COUNTERS_H */

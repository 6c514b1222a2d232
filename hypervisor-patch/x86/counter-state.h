/* SPDX-License-Identifier: GPL-2.0-only */
/* What the counters source keeps for each CPU. */
#ifndef XENPROF_COUNTER_STATE_H
#define XENPROF_COUNTER_STATE_H

#include <xen/sched.h>

#include "abi/control.h"
#include "x86/core-clock.h"

#define MAX_EVENTS ARRAY_SIZE(((struct xenprof_start_op *)NULL)->events)

struct counter {
    unsigned int select_msr, count_msr;
    uint64_t select_mask;  /* fixed counters share their MSR */
    uint64_t modulus;      /* 0 if the MSR sign-extends what is written */
    uint64_t start;        /* minus the period, as the MSR takes it */
    unsigned int unit;     /* the events in one unit of weight */
    unsigned int weight;   /* the period, in units */
    unsigned int max_skid; /* that the next period can absorb */
    unsigned int budget;   /* samples left before the period is changed */
    unsigned int budget_at_tick;
    bool relax, stalled;
};

struct cpu_counters {
    struct counter counters[MAX_EVENTS];
    unsigned int nr_counters; /* 0 unless they are programmed */
    bool is_alone; /* nothing else overflows, and the counter is no pair */
    uint64_t sign_bit;
    uint64_t global_bits, added_global_bits;
    unsigned int saved_lvtpc;

    /* See is_late_nmi(). */
    unsigned long overflows, answered, overflows_at_tick, expired;

    struct core_clock clock;
    bool in_tick; /* so an NMI must leave the clock alone */
    /* For the first event, to tell what a tick without counters has lost. */
    uint64_t lost_cycles, recent_weight;
};

#endif /* XENPROF_COUNTER_STATE_H */

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a session keeps. The sampler builds into Xen (builtin.c) or as a live
 * patch, so it uses no per-CPU variables and no __init code.
 */
#ifndef XENPROF_STATE_H
#define XENPROF_STATE_H

#include <xen/sched.h>
#include <xen/timer.h>

#include "abi/control.h"
#include "common/compat.h"
#include "common/policy.h"
#include "common/ring.h"
#include "off-cpu/state.h"
#include "x86/counter-state.h"

#define NR_RECENT_FRAMES 256

/* See hold_slowly(). */
struct recent_frame {
    uint32_t mfn;
    uint32_t index; /* in the frame table */
};

#define NR_LASTING 8

/* Words that a CPU has read since its last tick. See abi/fields.h. */
struct lasting_words {
    const struct policy *policy; /* NULL in a free slot */
    unsigned int sequence;
    uint64_t keys[XENPROF_NR_KEYS];
    uint64_t known;
    uint64_t words[XENPROF_MAX_LASTING_WORDS];
};

struct sampler_cpu {
    struct xenprof_ring_header *header; /* writable by dom0; NULL if no rings */
    struct ring samples, captures, stints;
    void **pages; /* the header's, then each ring's */
    unsigned int nr_pages;

    bool running;
    struct timer tick;

    /* Xen's clock is not safe to read in an NMI; each tick corrects ours. */
    uint64_t clock_scale, clock_offset;

    /* The vCPU whose state is owed to samples, before it runs again. */
    struct vcpu *capture_vcpu;
    unsigned int capture_id;
    bool capturing;
    /* The domctl or sysctl that it was sampled in, or 0, and its argument. */
    unsigned int control_call;
    unsigned long control_op;

    /* The last stint that was seen. Its vCPU may be gone, so only compare. */
    const struct vcpu *stint_vcpu;
    s_time_t stint_start;
    uint8_t held; /* XENPROF_HELD_*, at the last entry to the scheduler */
    bool records_stints;

    struct cpu_counters pmu;

    struct timer sample_timer;
    s_time_t sample_due, period_start;
    unsigned int random;
    bool timer_armed, timer_retried;

    /* In pairs, by a hash of the gfn. */
    struct recent_frame recent_frames[NR_RECENT_FRAMES];
    struct lasting_words lasting[NR_LASTING];

    struct cpu_waits waits;
} __cacheline_aligned;

struct sampler {
    struct sampler_cpu *cpus; /* NULL outside a session */
    struct xenprof_start_op config;
    struct domain_policies *policies;
    struct domain *owner;
    evtchn_port_t port;
    unsigned int softirq; /* runs xenprof_capture() before the scheduler */
};

extern struct sampler xenprof;

/* NULL outside a session. With interrupts off, it stays valid. */
static inline struct sampler_cpu *this_sampler_cpu(void)
{
    struct sampler_cpu *cpus = ACCESS_ONCE(xenprof.cpus);

    return cpus ? &cpus[smp_processor_id()] : NULL;
}

static always_inline uint64_t scale_tsc(const struct sampler_cpu *c,
                                        uint64_t tsc)
{
    return ((__uint128_t)tsc * c->clock_scale) >> 32;
}

#endif /* XENPROF_STATE_H */

/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sampling waits. A vCPU does not change while it waits, so its state is copied
 * when it has a CPU again, and the length of the wait is known.
 */
#ifndef XENPROF_OFF_CPU_WAITS_H
#define XENPROF_OFF_CPU_WAITS_H

#include <xen/softirq.h>

#include "abi/off_cpu.h"
#include "common/state.h"

/*
 * A look after a switch is dear. Its chance is the gap over this many ticks,
 * but at least one in WAIT_ODDS.
 */
#define WAIT_SURE_TICKS (2 * cpu_khz)
#define WAIT_ODDS 32
#define WAIT_HELD_MASK 3

static always_inline uint32_t vcpu_tag(const struct vcpu *v)
{
    return (v->domain->domain_id + 1U) << 16 | v->vcpu_id;
}

static always_inline struct departure *departure_set(uint32_t tag)
{
    uint32_t hash = tag * 0x9e3779b1U;
    unsigned int set = (uint64_t)hash * nr_cpu_ids * WAIT_SETS_PER_CPU >> 32;

    return xenprof.cpus[set / WAIT_SETS_PER_CPU]
        .waits.departures[set % WAIT_SETS_PER_CPU];
}

struct departure *xenprof_find_departure(struct departure *set, uint32_t tag);

/* A number below @limit. */
static always_inline uint64_t wait_random(struct cpu_waits *w, uint64_t limit)
{
    w->random = w->random * 1664525 + 1013904223;

    return (__uint128_t)limit * w->random >> 32;
}

/* @v enters the scheduler, for the reason in c->held. Interrupts are off. */
static always_inline void xenprof_note_departure(struct sampler_cpu *c,
                                                 const struct vcpu *v)
{
    struct cpu_waits *w = &c->waits;
    uint64_t tsc = rdtsc(), sure = WAIT_SURE_TICKS, gap;

    if ( !is_idle_vcpu(v) )
    {
        uint32_t tag = vcpu_tag(v);
        struct departure *slot = departure_set(tag);

        if ( unlikely(slot->vcpu != tag) )
            slot = xenprof_find_departure(slot, tag);

        slot->vcpu = tag;
        slot->runnable = v->runstate.time[RUNSTATE_runnable] >> WAIT_TIME_SHIFT;
        slot->offline = v->runstate.time[RUNSTATE_offline] >> WAIT_TIME_SHIFT;
        slot->stint = (v->runstate.state_entry_time >> WAIT_TIME_SHIFT &
                       ~WAIT_HELD_MASK) |
                      c->held;
    }

    /* A long wait mostly ends after a long stint, or just after the next. */
    gap = max_t(uint64_t, tsc - w->entered_tsc, w->gap / 2);
    w->gap = min(max(gap, sure / WAIT_ODDS), sure);
    w->entered_tsc = tsc;

    /* The softirq stays pending through the switch. */
    w->looks = wait_random(w, sure) < w->gap;
    if ( unlikely(w->looks) )
        raise_softirq(xenprof.softirq);
}

/* For the capture's softirq, if c->waits.looks is set. Interrupts are off. */
void xenprof_sample_wait(struct sampler_cpu *c);

#endif /* XENPROF_OFF_CPU_WAITS_H */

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

/* Of switches in quick succession, one in so many is looked at. */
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
void xenprof_look_after_switch(struct sampler_cpu *c);

/* @v enters the scheduler, for the reason in c->held. Interrupts are off. */
static always_inline void xenprof_note_departure(struct sampler_cpu *c,
                                                 const struct vcpu *v)
{
    struct cpu_waits *w = &c->waits;
    uint64_t tsc = rdtsc();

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
    if ( tsc - w->entered_tsc > 2 * cpu_khz )
        w->sure = 2;
    w->entered_tsc = tsc;

    if ( unlikely(w->sure || !w->skip--) )
        xenprof_look_after_switch(c);
}

/* For the capture's softirq, if c->waits.odds is set. Interrupts are off. */
void xenprof_sample_wait(struct sampler_cpu *c);

#endif /* XENPROF_OFF_CPU_WAITS_H */

/* SPDX-License-Identifier: GPL-2.0-only */
/* The counters run freely, and are read at each context switch. */
#include "stat/cpu.h"

#include <asm/vpmu.h>

struct counting xenprof_counting;

static void start_counters(struct stat_cpu *c)
{
    const struct xenprof_counter *events = xenprof_counting.events;
    unsigned int i, count = xenprof_counting.nr_events;
    struct pmu pmu = xenprof_this_pmu();
    uint64_t bits = counters_of_all(events, count);

    if ( !count || (bits & ~all_counters(&pmu)) ||
         vpmu_mode != XENPMU_MODE_OFF )
        return;

    c->value_mask = (2ULL << (pmu.width - 1)) - 1;
    c->global_bits = xenprof_pmu_enable(&pmu, bits);
    for ( i = 0; i < count; i++ )
    {
        c->counters[i] = xenprof_pmu_locate(&pmu, &events[i]);
        xenprof_pmu_select(&c->counters[i], &events[i], true);
        rdmsrl(c->counters[i].count_msr, c->values[i]);
    }
    c->is_counting = true;
}

static void stop_counters(struct stat_cpu *c)
{
    struct pmu pmu = xenprof_this_pmu();
    unsigned int i;

    for ( i = 0; i < xenprof_counting.nr_events; i++ )
        xenprof_pmu_select(&c->counters[i], &xenprof_counting.events[i], false);

    xenprof_pmu_restore(&pmu, c->global_bits);
    c->is_counting = false;
}

static void add_events(struct stat_cpu *c, uint64_t ticks)
{
    unsigned int i;

    for ( i = 0; i < xenprof_counting.nr_events; i++ )
    {
        uint64_t value, events;

        rdmsrl(c->counters[i].count_msr, value);
        events = (value - c->values[i]) & c->value_mask;
        c->values[i] = value;

        /* It has gone backwards if a suspend has reset it. */
        if ( c->tally && events <= c->value_mask / 2 )
        {
            c->tally->counted[i].count += events;
            c->tally->counted[i].ticks += ticks;
        }
    }
}

/* Returns the TSC. */
static uint64_t settle(struct stat_cpu *c)
{
    uint64_t now = rdtsc(), ticks = now > c->since ? now - c->since : 0;

    c->since = now;

    /* dom0 can turn the vPMU back on, if Xen booted with it. */
    if ( c->is_counting && unlikely(vpmu_mode != XENPMU_MODE_OFF) )
        stop_counters(c);

    if ( c->is_counting )
        add_events(c, ticks);

    if ( c->tally )
        c->tally->running.ticks += ticks;
    else if ( c->running )
        c->lost++;

    return now;
}

void xenprof_stat_switch_to(struct stat_cpu *c, const struct vcpu *next)
{
    c->arrived = settle(c);
    c->running = next;
    c->domid = next->domain->domain_id;
    c->vcpu_id = next->vcpu_id;
    c->tally = xenprof_tally_of(c->domid, c->vcpu_id);
}

void cf_check xenprof_stat_sync_here(void *unused)
{
    struct stat_cpu *c = this_stat_cpu();

    if ( c->is_counting && xenprof_pmu_was_reset(&c->counters[0]) )
        stop_counters(c);

    if ( c->running )
    {
        settle(c);
        /* It may have been hidden, or a spare may have come. */
        c->tally = xenprof_tally_of(c->domid, c->vcpu_id);
    }
    else
        xenprof_stat_switch_to(c, current);

    if ( !c->is_counting )
        start_counters(c);
}

void cf_check xenprof_stat_stop_here(void *unused)
{
    struct stat_cpu *c = this_stat_cpu();

    settle(c);
    if ( c->is_counting )
        stop_counters(c);
}

/* SPDX-License-Identifier: GPL-2.0-only */
/* Programming a CPU's counters, and keeping them going. */
#include "x86/counters.h"

#include <asm/vpmu.h>

#include "x86/nmi.h"
#include "x86/period.h"
#include "x86/sample.h"

int xenprof_counters_check(void)
{
    struct xenprof_info info = { 0 };

    xenprof_pmu_probe(&info);
    if ( info.pmu.status != XENPROF_PMU_USABLE )
        return -ENODEV;

    if ( xenprof.config.nr_events > info.pmu.nr_counters )
        return -E2BIG;

    if ( !xenprof_pmu_accepts(xenprof.config.events, xenprof.config.nr_events,
                              info.pmu.free_counters) )
        return -EINVAL;

    return 0;
}

static void load_counter(const struct sampler_cpu *c, unsigned int event)
{
    wrmsrl(c->pmu.counters[event].count_msr, c->pmu.counters[event].start);
    extend_sign(c, event);
}

static void program_counters(struct sampler_cpu *c)
{
    const struct xenprof_counter *events = xenprof.config.events;
    struct pmu pmu = xenprof_this_pmu();
    unsigned int i, count = xenprof.config.nr_events;
    uint64_t bits = counters_of_all(events, count);

    for ( i = 0; i < count; i++ )
    {
        c->pmu.counters[i] = xenprof_pmu_locate(&pmu, &events[i]);
        c->pmu.counters[i].unit = events[i].period;
        c->pmu.counters[i].max_skid = events[i].period / 2;
        xenprof_set_weight(c, i, 1);
        xenprof_tune(c, i);
    }

    /* The tick will count this CPU's time as lost. */
    if ( (bits & ~all_counters(&pmu)) || vpmu_mode != XENPMU_MODE_OFF )
        return;

    c->pmu.sign_bit = 1ULL << (pmu.width - 1);
    c->pmu.global_bits = bits;
    c->pmu.added_global_bits = xenprof_pmu_enable(&pmu, bits);
    c->pmu.saved_lvtpc = apic_read(APIC_LVTPC);

    for ( i = 0; i < count; i++ )
        load_counter(c, i);

    barrier();
    c->pmu.nr_counters = count;
    c->pmu.is_alone = !(bits & (bits - 1)) && !xenprof_nmi_has_watchdog();
    xenprof_nmi_rearm(c);

    for ( i = 0; i < count; i++ )
        xenprof_pmu_select(&c->pmu.counters[i], &events[i], true);
}

static void clear_counters(struct sampler_cpu *c)
{
    struct pmu pmu = xenprof_this_pmu();
    unsigned int i, count = c->pmu.nr_counters;

    for ( i = 0; i < count; i++ )
        xenprof_pmu_select(&c->pmu.counters[i], &xenprof.config.events[i],
                           false);

    /* Each may have overflowed unseen. One instruction, as NMIs add too. */
    arch_fetch_and_add(&c->pmu.overflows, count);
    c->pmu.is_alone = false;
    c->pmu.nr_counters = 0;
    barrier();

    if ( pmu.global_clear_msr )
        wrmsrl(pmu.global_clear_msr, c->pmu.global_bits);
    xenprof_pmu_restore(&pmu, c->pmu.added_global_bits);

    /* Never masked under the watchdog. */
    if ( xenprof_nmi_has_watchdog() )
        apic_write(APIC_LVTPC, APIC_DM_NMI);
    else
        apic_write(APIC_LVTPC, c->pmu.saved_lvtpc);
}

void xenprof_counters_start(struct sampler_cpu *c)
{
    c->pmu.lost_cycles = c->pmu.recent_weight = 0;
    xenprof_core_clock_start(&c->pmu.clock);
    program_counters(c);
}

void xenprof_counters_stop(struct sampler_cpu *c)
{
    if ( !c->pmu.nr_counters )
        return;

    clear_counters(c);
    xenprof_publish_work(c);
}

/* For a tick without counters: about what the first event would have taken. */
static void lose_tick(struct sampler_cpu *c, uint64_t cycles)
{
    uint64_t weight = c->pmu.recent_weight ?: 1;

    if ( !c->pmu.clock.is_measured && !is_idle_vcpu(current) )
        cycles = cpu_khz * (1000UL / TICKS_PER_SECOND);

    if ( xenprof.config.events[0].flags & XENPROF_COUNTER_CYCLES )
    {
        c->pmu.lost_cycles += cycles;
        weight = c->pmu.lost_cycles / c->pmu.counters[0].unit;
        c->pmu.lost_cycles %= c->pmu.counters[0].unit;
    }

    if ( !cycles || !weight )
        return;

    c->header->taken++;
    xenprof_count_lost(c, 0, weight);
}

static void tick_counter(struct sampler_cpu *c, unsigned int event)
{
    struct counter *counter = &c->pmu.counters[event];
    unsigned int taken = counter->budget_at_tick - counter->budget;
    uint64_t value;

    rdmsrl(counter->count_msr, value);
    if ( (uint32_t)value != (uint32_t)counter->start || taken )
        c->header->counters.advanced |= 1U << event;

    if ( !event )
        c->pmu.recent_weight = (uint64_t)taken * counter->weight;

    /*
     * Overflowed for a whole tick: whoever borrowed the NMI callback, as
     * live patching does, swallowed the NMI.
     */
    if ( counter->stalled && !taken && !(value & c->pmu.sign_bit) )
    {
        c->header->taken++;
        xenprof_count_lost(c, event, late_weight(counter, value));
        load_counter(c, event);
        xenprof_nmi_rearm(c);
        value = counter->start;
    }
    counter->stalled = !(value & c->pmu.sign_bit);

    /* Well under its rate, a throttled counter is eased at its next NMI. */
    counter->relax = counter->weight > 1 && taken < tick_budget(event) / 4;
    counter->budget = counter->budget_at_tick =
        counter->relax ? 1 : tick_budget(event);

    xenprof_tune(c, event);
}

void xenprof_counters_tick(struct sampler_cpu *c)
{
    unsigned long overflows = ACCESS_ONCE(c->pmu.overflows);
    struct core_work work;
    unsigned int i;

    if ( !xenprof_nmi_is_claimed() || !c->running )
        return;

    if ( overflows == c->pmu.overflows_at_tick )
        ACCESS_ONCE(c->pmu.expired) = overflows;
    c->pmu.overflows_at_tick = overflows;

    c->pmu.in_tick = true;
    barrier();
    if ( c->pmu.clock.unsteady )
        c->pmu.clock.unsteady--;
    work = xenprof_publish_work(c);

    /* dom0 can turn the vPMU back on, if Xen booted with it. */
    if ( c->pmu.nr_counters && vpmu_mode != XENPMU_MODE_OFF )
        clear_counters(c);

    if ( !c->pmu.nr_counters )
        lose_tick(c, work.cycles);
    else if ( xenprof_pmu_was_reset(&c->pmu.counters[0]) )
    {
        clear_counters(c);
        lose_tick(c, work.cycles);
        program_counters(c);
    }
    else
        for ( i = 0; i < c->pmu.nr_counters; i++ )
            tick_counter(c, i);

    barrier();
    c->pmu.in_tick = false;
}

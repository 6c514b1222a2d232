/* SPDX-License-Identifier: GPL-2.0-only */
/* Starting and stopping CPUs, and their housekeeping in between. */
#include <xen/smp.h>

#include "common/cpu.h"
#include "common/fields.h"
#include "common/ring-pages.h"
#include "common/schedule.h"
#include "x86/counters.h"
#include "x86/timer.h"

static void set_clock(struct sampler_cpu *c)
{
    uint64_t tsc = rdtsc_ordered();

    /* One store, so that an NMI sees the old offset or the new. */
    ACCESS_ONCE(c->clock_offset) = get_s_time_fixed(tsc) - scale_tsc(c, tsc);
}

static void set_tick(struct sampler_cpu *c)
{
    BUILD_BUG_ON(SECONDS(1) / TICKS_PER_SECOND > XENPROF_STINT_DELAY_NS);

    set_timer(&c->tick, NOW() + SECONDS(1) / TICKS_PER_SECOND);
}

static void cf_check tick(void *data)
{
    struct sampler_cpu *c = data;

    /* Keeps stop_here() from landing in the middle. */
    local_irq_disable();
    set_clock(c);
    xenprof_counters_tick(c);
    xenprof_schedule_tick(c);
    local_irq_enable();

    xenprof_fields_tick(c);
    xenprof_ring_tick(&c->samples);
    xenprof_rings_signal(c);
    set_tick(c);
}

static void cf_check start_here(void *unused)
{
    struct sampler_cpu *c = this_sampler_cpu();

    c->clock_scale = ((uint64_t)MILLISECS(1) << 32) / cpu_khz;
    set_clock(c);
    set_tick(c);
    xenprof_schedule_start(c);

    if ( xenprof.config.source == XENPROF_SOURCE_COUNTERS )
        xenprof_counters_start(c);
    else
        xenprof_timer_start(c);
}

static void cf_check stop_here(void *unused)
{
    struct sampler_cpu *c = this_sampler_cpu();

    xenprof_counters_stop(c);
    xenprof_schedule_stop(c);
    c->running = false;
    c->timer_armed = false;
    c->capture_vcpu = NULL;
}

/* All are called at once, as each may take 100 microseconds to wake. */
static cpumask_t called;

void xenprof_cpus_start(const cpumask_t *cpus)
{
    unsigned int cpu;

    cpumask_clear(&called);
    for_each_cpu (cpu, cpus)
    {
        struct sampler_cpu *c = &xenprof.cpus[cpu];

        if ( !c->header || c->running )
            continue;

        c->running = true;
        init_timer(&c->tick, tick, c, cpu);
        init_timer(&c->sample_timer, xenprof_timer_expired, c, cpu);
        __cpumask_set_cpu(cpu, &called);
    }

    on_selected_cpus(&called, start_here, NULL, 1);
}

void xenprof_cpus_stop(const cpumask_t *cpus)
{
    unsigned int cpu;

    cpumask_clear(&called);
    for_each_cpu (cpu, cpus)
        if ( xenprof.cpus[cpu].running )
            __cpumask_set_cpu(cpu, &called);

    on_selected_cpus(&called, stop_here, NULL, 1);

    for_each_cpu (cpu, &called)
    {
        struct sampler_cpu *c = &xenprof.cpus[cpu];

        kill_timer(&c->tick);
        kill_timer(&c->sample_timer);

        /* stop_here() may have interrupted a capture. */
        while ( ACCESS_ONCE(c->capturing) )
            cpu_relax();

        smp_wmb();
        ACCESS_ONCE(c->header->captures_done) = c->capture_id;
    }
}

/* SPDX-License-Identifier: GPL-2.0-only */
/* Starting and stopping one CPU, and its housekeeping in between. */
#include <xen/smp.h>

#include "private.h"

static void set_clock(struct sampler_cpu *c)
{
    uint64_t tsc = rdtsc_ordered();

    /* One store, so that an NMI sees the old offset or the new. */
    ACCESS_ONCE(c->clock_offset) = get_s_time_fixed(tsc) - scale_tsc(c, tsc);
}

static void set_tick(struct sampler_cpu *c)
{
    set_timer(&c->tick, NOW() + SECONDS(1) / TICKS_PER_SECOND);
}

static void cf_check tick(void *data)
{
    struct sampler_cpu *c = data;

    /* Keeps stop_here() from landing in the middle. */
    local_irq_disable();
    set_clock(c);
    xenprof_counters_tick(c);
    local_irq_enable();

    xenprof_rings_signal(c);
    set_tick(c);
}

static void cf_check start_here(void *data)
{
    struct sampler_cpu *c = data;

    c->clock_scale = ((uint64_t)MILLISECS(1) << 32) / cpu_khz;
    set_clock(c);
    set_tick(c);

    if ( xenprof.config.source == XENPROF_SOURCE_COUNTERS )
        xenprof_counters_start(c);
    else
        xenprof_timer_start(c);
}

static void cf_check stop_here(void *data)
{
    struct sampler_cpu *c = data;

    xenprof_counters_stop(c);
    c->running = false;
    c->timer_armed = false;
    c->capture_vcpu = NULL;
}

void xenprof_cpu_start(unsigned int cpu)
{
    struct sampler_cpu *c = &xenprof.cpus[cpu];

    if ( !c->header || c->running )
        return;

    c->running = true;
    init_timer(&c->tick, tick, c, cpu);
    init_timer(&c->sample_timer, xenprof_timer_expired, c, cpu);
    on_selected_cpus(cpumask_of(cpu), start_here, c, 1);
}

void xenprof_cpu_stop(unsigned int cpu)
{
    struct sampler_cpu *c = &xenprof.cpus[cpu];

    if ( !c->running )
        return;

    on_selected_cpus(cpumask_of(cpu), stop_here, c, 1);
    kill_timer(&c->tick);
    kill_timer(&c->sample_timer);

    /* stop_here() may have interrupted a capture. */
    while ( ACCESS_ONCE(c->capturing) )
        cpu_relax();

    smp_wmb();
    ACCESS_ONCE(c->header->captures_done) = c->capture_id;
}

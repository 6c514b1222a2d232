/* SPDX-License-Identifier: GPL-2.0-only */
/* The counters source: core counters that overflow to an NMI. */
#include <xen/types.h>
#include <xen/xenoprof.h>

#include <asm/apic.h>
#include <asm/nmi.h>
#include <asm/vpmu.h>

#include "pmu.h"
#include "sample.h"

#define MAX_WEIGHT 0xffffUL

static bool claimed;
static unsigned int __read_mostly global_clear_msr, watchdog_count_msr;

static unsigned int budget(unsigned int event)
{
    return DIV_ROUND_UP(xenprof.config.events[event].max_rate,
                        TICKS_PER_SECOND) +
           1;
}

static void set_weight(struct sampler_cpu *c, unsigned int event,
                       unsigned int weight)
{
    struct counter *counter = &c->pmu.counters[event];
    uint64_t period = (uint64_t)xenprof.config.events[event].period * weight;

    if ( weight && weight <= MAX_WEIGHT && period <= XENPROF_MAX_PERIOD )
    {
        counter->weight = weight;
        /* Intel wants the value sign-extended, and AMD within its width. */
        counter->start = is_intel() ? -period : 2 * c->pmu.sign_bit - period;
    }

    /* So that the tick still counts the samples taken before this. */
    counter->budget_at_tick += budget(event);
    counter->budget = budget(event);
    counter->relax = false;
}

/* The weight of a period whose NMI came @skid events late. */
static uint64_t late_weight(const struct counter *counter, unsigned int event,
                            uint64_t skid)
{
    unsigned int unit = xenprof.config.events[event].period;

    return counter->weight + (skid + unit / 2) / unit;
}

/* Throttling is done in the NMI, since a storm would starve the tick. */
static noinline unsigned int restart_slowly(struct sampler_cpu *c,
                                            unsigned int event, uint64_t skid)
{
    struct counter *counter = &c->pmu.counters[event];
    unsigned int weight = min(late_weight(counter, event, skid), MAX_WEIGHT);

    if ( !counter->budget )
        set_weight(c, event,
                   counter->relax ? counter->weight / 2 : counter->weight * 2);

    wrmsrl(counter->count_msr, counter->start);

    return weight;
}

/*
 * If the counter has overflowed, starts its next period and returns the weight
 * of the last. It starts negative, so it then holds the skid. No event is
 * dropped: the skid is a head start for the next period, or else adds weight.
 */
static always_inline unsigned int restart(struct sampler_cpu *c,
                                          unsigned int event)
{
    struct counter *counter = &c->pmu.counters[event];
    uint64_t skid;

    rdmsrl(counter->count_msr, skid);
    if ( skid & c->pmu.sign_bit )
        return 0;

    if ( unlikely(!--counter->budget) || unlikely(skid > counter->max_skid) )
        return restart_slowly(c, event, skid);

    wrmsrl(counter->count_msr, counter->start + skid);

    return counter->weight;
}

static always_inline void rearm_interrupt(const struct sampler_cpu *c)
{
    if ( global_clear_msr )
        wrmsrl(global_clear_msr, c->pmu.global_bits);

    /*
     * Intel masks the entry each time it delivers, and drops an overflow that
     * comes meanwhile. So this goes before any counter is restarted.
     */
    apic_write(APIC_LVTPC, APIC_DM_NMI);
}

static noinline int handle_any_nmi(const struct cpu_user_regs *regs, int cpu)
{
    struct sampler_cpu *c = &xenprof.cpus[cpu];
    unsigned int i, overflows = 0;
    bool stray = c->pmu.stray_nmi_expected, watchdog = false;

    if ( c->pmu.nr_counters )
        rearm_interrupt(c);

    for ( i = 0; i < c->pmu.nr_counters; i++ )
    {
        unsigned int weight = restart(c, i);

        if ( !weight )
            continue;

        overflows++;
        xenprof_sample(c, regs, i, weight, 0);
    }

    if ( watchdog_count_msr && c->pmu.sign_bit )
    {
        uint64_t value;

        rdmsrl(watchdog_count_msr, value);
        watchdog = !(value & c->pmu.sign_bit);
    }

    /* A second overflow seen here may have latched an NMI of its own. */
    c->pmu.stray_nmi_expected = overflows + watchdog > 1;

    /* The watchdog counts each NMI that it is passed, so it gets no other. */
    if ( watchdog )
        return 0;

    if ( likely(overflows) )
        return 1;

    if ( stray && watchdog_count_msr )
        apic_write(APIC_LVTPC, APIC_DM_NMI);

    return stray;
}

static int cf_check handle_nmi(const struct cpu_user_regs *regs, int cpu)
{
    struct sampler_cpu *c = &xenprof.cpus[cpu];
    unsigned int weight;

    if ( unlikely(!c->pmu.is_alone) )
        return handle_any_nmi(regs, cpu);

    rearm_interrupt(c);
    weight = restart(c, 0);
    if ( unlikely(!weight) )
        return handle_any_nmi(regs, cpu);

    xenprof_sample(c, regs, 0, weight, 0);

    return 1;
}

int xenprof_counters_claim(void)
{
    struct xenprof_info info = { 0 };
    struct pmu pmu = xenprof_this_pmu();
    nmi_callback_t *other;
    unsigned int i, cpu;

    xenprof_pmu_probe(&info);
    if ( info.pmu.status != XENPROF_PMU_USABLE )
        return -ENODEV;

    if ( xenprof.config.nr_events > info.pmu.nr_counters )
        return -E2BIG;

    for ( i = 0; i < xenprof.config.nr_events; i++ )
        if ( xenprof.config.events[i].config &
             ~(SELECT_CALLERS | (is_intel() ? 0 : SELECT_AMD_EVENT)) )
            return -EINVAL;

    if ( !acquire_pmu_ownership(PMU_OWNER_XENOPROF) )
        return -EBUSY;

    for ( cpu = 0; cpu < nr_cpu_ids; cpu++ )
        xenprof.cpus[cpu].pmu.stray_nmi_expected = false;

    global_clear_msr = pmu.global_clear_msr;
    watchdog_count_msr = first_counter() ? pmu.count_msr : 0;

    /* A live patch on its way in would put back what it found, and not ours. */
    other = set_nmi_callback(handle_nmi);
    if ( other )
    {
        set_nmi_callback(other);
        release_pmu_ownership(PMU_OWNER_XENOPROF);
        return -EBUSY;
    }

    claimed = true;

    return 0;
}

/* Returns false, to be called again, while the callback is borrowed. */
bool xenprof_counters_release(void)
{
    nmi_callback_t *installed;

    if ( !claimed )
        return true;

    installed = set_nmi_callback(NULL);
    if ( installed && installed != handle_nmi )
    {
        set_nmi_callback(installed);
        return false;
    }

    release_pmu_ownership(PMU_OWNER_XENOPROF);
    claimed = false;

    return true;
}

/*
 * Loading microcode borrows the callback and passes our NMIs on as unknown
 * ones, which reach dom0 or, with nmi=fatal, end the host.
 */
bool xenprof_refuses_microcode(void)
{
    if ( claimed && !smp_processor_id() )
        printk(XENLOG_WARNING "xenprof: stop sampling to load microcode\n");

    return claimed;
}

void xenprof_counters_start(struct sampler_cpu *c)
{
    struct pmu pmu = xenprof_this_pmu();
    unsigned int i, count = xenprof.config.nr_events;

    /* The tick will count this CPU's time as lost. */
    if ( first_counter() + count > pmu.count || vpmu_mode != XENPMU_MODE_OFF )
        return;

    c->pmu.sign_bit = 1ULL << (pmu.width - 1);
    c->pmu.global_bits = ((1ULL << count) - 1) << first_counter();
    c->pmu.saved_global_control = xenprof_pmu_enable(&pmu, c->pmu.global_bits);
    c->pmu.saved_lvtpc = apic_read(APIC_LVTPC);

    for ( i = 0; i < count; i++ )
    {
        unsigned int offset = (first_counter() + i) * pmu.stride;

        c->pmu.counters[i] = (struct counter){
            .select_msr = pmu.select_msr + offset,
            .count_msr = pmu.count_msr + offset,
            .max_skid = xenprof.config.events[i].period / 2,
        };
        set_weight(c, i, 1);
        wrmsrl(c->pmu.counters[i].count_msr, c->pmu.counters[i].start);
    }

    barrier();
    c->pmu.nr_counters = count;
    c->pmu.is_alone = count == 1 && !watchdog_count_msr;
    rearm_interrupt(c);

    for ( i = 0; i < count; i++ )
        wrmsr_safe(c->pmu.counters[i].select_msr,
                   xenprof.config.events[i].config | SELECT_INTERRUPT |
                       SELECT_ENABLE);
}

void xenprof_counters_stop(struct sampler_cpu *c)
{
    struct pmu pmu = xenprof_this_pmu();
    unsigned int i, count = c->pmu.nr_counters;

    if ( !count )
        return;

    for ( i = 0; i < count; i++ )
        wrmsrl(c->pmu.counters[i].select_msr, 0);

    /* In this order, an NMI at any point is either ours or expected. */
    c->pmu.stray_nmi_expected = true;
    barrier();
    c->pmu.is_alone = false;
    c->pmu.nr_counters = 0;
    barrier();
    c->pmu.stray_nmi_expected = true;

    if ( global_clear_msr )
        wrmsrl(global_clear_msr, c->pmu.global_bits);
    xenprof_pmu_restore(&pmu, c->pmu.saved_global_control);

    /* Never masked under the watchdog. */
    if ( watchdog_count_msr )
        apic_write(APIC_LVTPC, APIC_DM_NMI);
    else
        apic_write(APIC_LVTPC, c->pmu.saved_lvtpc);
}

/* For a CPU with no counter: about what one for cycles would have taken. */
static void lose_tick(struct sampler_cpu *c)
{
    uint64_t cycles = cpu_khz * (1000UL / TICKS_PER_SECOND);

    if ( is_idle_vcpu(current) )
        return;

    c->header->taken++;
    xenprof_count_lost(c, 0, cycles / xenprof.config.events[0].period);
}

void xenprof_counters_tick(struct sampler_cpu *c)
{
    unsigned int i;

    /* dom0 can turn the vPMU back on, if Xen booted with it. */
    if ( vpmu_mode != XENPMU_MODE_OFF )
        xenprof_counters_stop(c);

    if ( claimed && c->running && !c->pmu.nr_counters )
        lose_tick(c);

    for ( i = 0; i < c->pmu.nr_counters; i++ )
    {
        struct counter *counter = &c->pmu.counters[i];
        unsigned int taken = counter->budget_at_tick - counter->budget;
        uint64_t value;

        rdmsrl(counter->count_msr, value);
        if ( (uint32_t)value != (uint32_t)counter->start || taken )
            c->header->counters.advanced |= 1U << i;

        /*
         * Overflowed for a whole tick: whoever borrowed the NMI callback, as
         * live patching does, swallowed the NMI.
         */
        if ( counter->stalled && !taken && !(value & c->pmu.sign_bit) )
        {
            c->header->taken++;
            xenprof_count_lost(c, i, late_weight(counter, i, value));
            wrmsrl(counter->count_msr, counter->start);
            rearm_interrupt(c);
            value = counter->start;
        }
        counter->stalled = !(value & c->pmu.sign_bit);

        /* Well under its rate, a throttled counter is eased at its next NMI. */
        counter->relax = counter->weight > 1 && taken < budget(i) / 4;
        counter->budget = counter->budget_at_tick =
            counter->relax ? 1 : budget(i);
    }
}

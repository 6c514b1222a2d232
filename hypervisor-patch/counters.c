/* SPDX-License-Identifier: GPL-2.0-only */
/* The counters source: AMD's and Intel's core counters, overflowing to an NMI.
 */
#include <xen/delay.h>
#include <xen/types.h>
#include <xen/xenoprof.h>

#include <asm/apic.h>
#include <asm/nmi.h>
#include <asm/vpmu.h>

#include "sample.h"

#define SELECT_USER (1U << 16)
#define SELECT_OS (1U << 17)
#define SELECT_INTERRUPT (1U << 20)
#define SELECT_ENABLE (1U << 22)
/* Event, unit mask, privilege, edge, invert and count mask. */
#define SELECT_CALLERS 0xff87ffffU
/* AMD's upper event bits. Its host-only and guest-only bits stay clear. */
#define SELECT_AMD_EVENT (0xfULL << 32)

#define AMD_CYCLES 0x76
#define INTEL_CYCLES 0x3c
#define AMD_GLOBAL_CONTROL 0xc0000301U
#define AMD_GLOBAL_STATUS_CLEAR 0xc0000302U
#define MAX_WEIGHT 0xffffUL

/* Where a CPU's counters are. Hybrid parts differ from core to core. */
struct pmu {
    unsigned int count, width;
    unsigned int select_msr, count_msr, stride;
    unsigned int global_control_msr, global_clear_msr; /* 0 if there are none */
};

static bool claimed;
static nmi_callback_t *next_callback;
static unsigned int __read_mostly global_clear_msr, watchdog_count_msr;

static bool is_intel(void)
{
    return boot_cpu_data.x86_vendor == X86_VENDOR_INTEL;
}

static struct pmu this_pmu(void)
{
    struct pmu pmu = { 0 };

    if ( is_intel() && boot_cpu_data.cpuid_level >= 0xa )
    {
        unsigned int eax = cpuid_eax(0xa), version = eax & 0xff;

        pmu = (struct pmu){ version ? (eax >> 8) & 0xff : 0, (eax >> 16) & 0xff,
                            MSR_P6_EVNTSEL(0), MSR_P6_PERFCTR(0), 1 };
        /* Further counters are not at these addresses. */
        pmu.count = pmu.width >= 32 && pmu.width <= 64 ? min(pmu.count, 8U) : 0;
        if ( version >= 2 )
        {
            pmu.global_control_msr = MSR_CORE_PERF_GLOBAL_CTRL;
            pmu.global_clear_msr = MSR_CORE_PERF_GLOBAL_OVF_CTRL;
        }
    }
    else if ( boot_cpu_data.x86_vendor & (X86_VENDOR_AMD | X86_VENDOR_HYGON) )
    {
        pmu = (struct pmu){ 4, 48, MSR_K7_EVNTSEL0, MSR_K7_PERFCTR0, 1 };

        if ( cpuid_ecx(0x80000001) & (1U << 23) /* PerfCtrExtCore */ )
            pmu = (struct pmu){ 6, 48, MSR_AMD_FAM15H_EVNTSEL0,
                                MSR_AMD_FAM15H_PERFCTR0, 2 };

        if ( boot_cpu_data.extended_cpuid_level >= 0x80000022 &&
             (cpuid_eax(0x80000022) & 1) /* PerfMonV2 */ )
        {
            pmu.count = min(pmu.count, cpuid_ebx(0x80000022) & 0xf);
            pmu.global_control_msr = AMD_GLOBAL_CONTROL;
            pmu.global_clear_msr = AMD_GLOBAL_STATUS_CLEAR;
        }
    }

    return pmu;
}

/* The watchdog owns counter 0. */
static unsigned int first_counter(void)
{
    return nmi_watchdog == NMI_LOCAL_APIC;
}

/* Sets @bits in the global control, if there is one. Returns its old value. */
static uint64_t enable_globally(const struct pmu *pmu, uint64_t bits)
{
    uint64_t old = 0;

    if ( pmu->global_control_msr && !rdmsr_safe(pmu->global_control_msr, old) )
        wrmsr_safe(pmu->global_control_msr, old | bits);

    return old;
}

static void restore_globally(const struct pmu *pmu, uint64_t old)
{
    if ( pmu->global_control_msr )
        wrmsr_safe(pmu->global_control_msr, old);
}

/* Under another hypervisor the MSRs may fault, or be there and do nothing. */
static unsigned int try_counting(const struct pmu *pmu)
{
    unsigned int i, offset = first_counter() * pmu->stride;
    uint64_t value, global;

    for ( i = first_counter(); i < pmu->count; i++ )
    {
        if ( rdmsr_safe(pmu->select_msr + i * pmu->stride, value) )
            return XENPROF_PMU_ABSENT;
        if ( value & SELECT_ENABLE )
            return XENPROF_PMU_IN_USE;
    }

    if ( wrmsr_safe(pmu->count_msr + offset, 1) ||
         rdmsr_safe(pmu->count_msr + offset, value) || value != 1 )
        return XENPROF_PMU_ABSENT;

    global = enable_globally(pmu, 1ULL << first_counter());
    wrmsr_safe(pmu->select_msr + offset,
               (is_intel() ? INTEL_CYCLES : AMD_CYCLES) | SELECT_OS |
                   SELECT_ENABLE);
    udelay(10);
    wrmsr_safe(pmu->select_msr + offset, 0);
    restore_globally(pmu, global);

    if ( rdmsr_safe(pmu->count_msr + offset, value) || value == 1 )
        return XENPROF_PMU_STUCK;

    return XENPROF_PMU_USABLE;
}

void xenprof_counters_probe(struct xenprof_info *info)
{
    struct pmu pmu = this_pmu();

    if ( is_intel() )
        info->flags |= XENPROF_INFO_INTEL;
    if ( is_intel() && boot_cpu_data.cpuid_level >= 7 &&
         (cpuid_count_edx(7, 0) & (1U << 15)) )
        info->flags |= XENPROF_INFO_HYBRID;

    if ( vpmu_mode != XENPMU_MODE_OFF )
        info->pmu = XENPROF_PMU_VPMU;
    else if ( pmu.count <= first_counter() )
        info->pmu = XENPROF_PMU_ABSENT;
    else
        info->pmu = try_counting(&pmu);

    if ( info->pmu == XENPROF_PMU_USABLE )
        info->nr_counters =
            min_t(unsigned int, pmu.count - first_counter(), MAX_EVENTS);
}

static unsigned int budget(unsigned int event)
{
    return DIV_ROUND_UP(xenprof.config.events[event].max_rate,
                        TICKS_PER_SECOND) +
           1;
}

static void set_weight(struct sampler_cpu *c, unsigned int event,
                       unsigned int weight)
{
    struct counter *counter = &c->counters[event];
    uint64_t period = (uint64_t)xenprof.config.events[event].period * weight;

    if ( weight && weight <= MAX_WEIGHT && period <= XENPROF_MAX_PERIOD )
    {
        counter->weight = weight;
        /* Intel wants the value sign-extended, and AMD within its width. */
        counter->start = is_intel() ? -period : 2 * c->sign_bit - period;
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

/* Throttling is done in the NMI, since a storm would keep the tick from
 * running. */
static noinline unsigned int restart_slowly(struct sampler_cpu *c,
                                            unsigned int event, uint64_t skid)
{
    struct counter *counter = &c->counters[event];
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
    struct counter *counter = &c->counters[event];
    uint64_t skid;

    rdmsrl(counter->count_msr, skid);
    if ( skid & c->sign_bit )
        return 0;

    if ( unlikely(!--counter->budget) || unlikely(skid > counter->max_skid) )
        return restart_slowly(c, event, skid);

    wrmsrl(counter->count_msr, counter->start + skid);

    return counter->weight;
}

static always_inline void rearm_interrupt(const struct sampler_cpu *c)
{
    if ( global_clear_msr )
        wrmsrl(global_clear_msr, c->global_bits);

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
    bool stray = c->stray_nmi_expected, watchdog = false;

    if ( c->nr_counters )
        rearm_interrupt(c);

    for ( i = 0; i < c->nr_counters; i++ )
    {
        unsigned int weight = restart(c, i);

        if ( !weight )
            continue;

        overflows++;
        xenprof_sample(c, regs, i, weight, 0);
    }

    if ( watchdog_count_msr && c->sign_bit )
    {
        uint64_t value;

        rdmsrl(watchdog_count_msr, value);
        watchdog = !(value & c->sign_bit);
    }

    /* A second overflow seen here may have latched an NMI of its own. */
    c->stray_nmi_expected = overflows + watchdog > 1;

    /* The watchdog counts each NMI that it is passed, so it gets its own only.
     */
    if ( watchdog )
        return 0;

    if ( likely(overflows) )
        return 1;

    if ( stray && watchdog_count_msr )
        apic_write(APIC_LVTPC, APIC_DM_NMI);

    return stray || (next_callback && next_callback(regs, cpu));
}

static int cf_check handle_nmi(const struct cpu_user_regs *regs, int cpu)
{
    struct sampler_cpu *c = &xenprof.cpus[cpu];
    unsigned int weight;

    if ( unlikely(!c->is_alone) )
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
    struct pmu pmu = this_pmu();
    unsigned int i, cpu;

    xenprof_counters_probe(&info);
    if ( info.pmu != XENPROF_PMU_USABLE )
        return -ENODEV;

    if ( xenprof.config.nr_events > info.nr_counters )
        return -E2BIG;

    for ( i = 0; i < xenprof.config.nr_events; i++ )
        if ( xenprof.config.events[i].config &
             ~(SELECT_CALLERS | (is_intel() ? 0 : SELECT_AMD_EVENT)) )
            return -EINVAL;

    if ( !acquire_pmu_ownership(PMU_OWNER_XENOPROF) )
        return -EBUSY;

    for ( cpu = 0; cpu < nr_cpu_ids; cpu++ )
        xenprof.cpus[cpu].stray_nmi_expected = false;

    global_clear_msr = pmu.global_clear_msr;
    watchdog_count_msr = first_counter() ? pmu.count_msr : 0;
    next_callback = set_nmi_callback(handle_nmi);
    claimed = true;

    return 0;
}

/* Returns false, to be called again, while another has borrowed the callback.
 */
bool xenprof_counters_release(void)
{
    nmi_callback_t *installed;

    if ( !claimed )
        return true;

    installed = set_nmi_callback(next_callback);
    if ( installed != handle_nmi && installed != next_callback )
    {
        set_nmi_callback(installed);
        return false;
    }

    release_pmu_ownership(PMU_OWNER_XENOPROF);
    claimed = false;

    return true;
}

void xenprof_counters_start(struct sampler_cpu *c)
{
    struct pmu pmu = this_pmu();
    unsigned int i, count = xenprof.config.nr_events;

    /* This CPU's time will be reported as unobserved. */
    if ( first_counter() + count > pmu.count )
        return;

    c->sign_bit = 1ULL << (pmu.width - 1);
    c->global_bits = ((1ULL << count) - 1) << first_counter();
    c->saved_global_control = enable_globally(&pmu, c->global_bits);
    c->saved_lvtpc = apic_read(APIC_LVTPC);

    for ( i = 0; i < count; i++ )
    {
        unsigned int offset = (first_counter() + i) * pmu.stride;

        c->counters[i] = (struct counter){
            .select_msr = pmu.select_msr + offset,
            .count_msr = pmu.count_msr + offset,
            .max_skid = xenprof.config.events[i].period / 2,
        };
        set_weight(c, i, 1);
        wrmsrl(c->counters[i].count_msr, c->counters[i].start);
    }

    barrier();
    c->nr_counters = count;
    c->is_alone = count == 1 && !watchdog_count_msr;
    rearm_interrupt(c);

    for ( i = 0; i < count; i++ )
        wrmsr_safe(c->counters[i].select_msr, xenprof.config.events[i].config |
                                                  SELECT_INTERRUPT |
                                                  SELECT_ENABLE);
}

void xenprof_counters_stop(struct sampler_cpu *c)
{
    struct pmu pmu = this_pmu();
    unsigned int i, count = c->nr_counters;

    if ( !count )
        return;

    for ( i = 0; i < count; i++ )
        wrmsrl(c->counters[i].select_msr, 0);

    /* In this order, an NMI at any point is either ours or expected. */
    c->stray_nmi_expected = true;
    barrier();
    c->is_alone = false;
    c->nr_counters = 0;
    barrier();
    c->stray_nmi_expected = true;

    if ( global_clear_msr )
        wrmsrl(global_clear_msr, c->global_bits);
    restore_globally(&pmu, c->saved_global_control);

    /* Never masked under the watchdog. */
    if ( watchdog_count_msr )
        apic_write(APIC_LVTPC, APIC_DM_NMI);
    else
        apic_write(APIC_LVTPC, c->saved_lvtpc);
}

void xenprof_counters_tick(struct sampler_cpu *c)
{
    unsigned int i;

    for ( i = 0; i < c->nr_counters; i++ )
    {
        struct counter *counter = &c->counters[i];
        unsigned int taken = counter->budget_at_tick - counter->budget;
        uint64_t value;

        rdmsrl(counter->count_msr, value);
        if ( (uint32_t)value != (uint32_t)counter->start || taken )
            c->header->advanced |= 1U << i;

        /*
         * Overflowed for a whole tick: whoever borrowed the NMI callback, as
         * live patching does, swallowed the NMI.
         */
        if ( counter->stalled && !taken && !(value & c->sign_bit) )
        {
            c->header->taken++;
            xenprof_count_lost(c, i, late_weight(counter, i, value));
            wrmsrl(counter->count_msr, counter->start);
            rearm_interrupt(c);
            value = counter->start;
        }
        counter->stalled = !(value & c->sign_bit);

        /* Well under its rate, a throttled counter is eased at its next NMI. */
        counter->relax = counter->weight > 1 && taken < budget(i) / 4;
        counter->budget = counter->budget_at_tick =
            counter->relax ? 1 : budget(i);
    }
}

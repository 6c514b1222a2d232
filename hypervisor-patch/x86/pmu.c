/* SPDX-License-Identifier: GPL-2.0-only */
/* Finding a CPU's counters, whether they are free and working, and their MSRs.
 */
#include <xen/delay.h>
#include <xen/sched.h>

#include <asm/vpmu.h>

#include "x86/pmu.h"

#define AMD_CYCLES 0x76
#define INTEL_CYCLES 0x3c
#define AMD_GLOBAL_CONTROL 0xc0000301U
#define AMD_GLOBAL_STATUS_CLEAR 0xc0000302U
#define INTEL_MAX_FIXED 4U

uint64_t xenprof_pmu_taken;

/*
 * Not by CPUID's PerfCtrExtCore. With no CPUID faulting, Xen leaves the mask
 * of the running PV domain in force, and that hides the bit.
 */
static bool has_amd_core_counters(void)
{
    unsigned int signature = cpuid_eax(1);
    unsigned int family = XENPROF_CPU_FAMILY(signature);

    return family == XENPROF_AMD_BULLDOZER || family >= XENPROF_AMD_ZEN;
}

struct pmu xenprof_this_pmu(void)
{
    struct pmu pmu = { 0 };

    if ( is_intel() && boot_cpu_data.cpuid_level >= 0xa )
    {
        unsigned int eax = cpuid_eax(0xa), version = eax & 0xff;

        pmu = (struct pmu){
            .count = version ? (eax >> 8) & 0xff : 0,
            .width = (eax >> 16) & 0xff,
            .select_msr = MSR_P6_EVNTSEL(0),
            .count_msr = MSR_P6_PERFCTR(0),
            .stride = 1,
        };
        /* Further counters are not at these addresses. */
        pmu.count = pmu.width >= 32 && pmu.width <= 64 ? min(pmu.count, 8U) : 0;
        /* On some parts, microcode takes counter 3 to make TSX work. */
        if ( cpu_has_tsx_force_abort && !rtm_disabled )
            pmu.count = min(pmu.count, 3U);
        if ( version >= 2 )
        {
            unsigned int edx = cpuid_edx(0xa);

            /* One sign bit serves all counters. */
            if ( ((edx >> 5) & 0xff) == pmu.width )
                pmu.nr_fixed = min(edx & 0x1f, INTEL_MAX_FIXED);
            pmu.global_control_msr = MSR_CORE_PERF_GLOBAL_CTRL;
            pmu.global_clear_msr = MSR_CORE_PERF_GLOBAL_OVF_CTRL;
        }
    }
    else if ( boot_cpu_data.x86_vendor & (X86_VENDOR_AMD | X86_VENDOR_HYGON) )
    {
        bool core = has_amd_core_counters();

        pmu = (struct pmu){
            .count = core ? 6 : 4,
            .width = 48,
            .select_msr = core ? MSR_AMD_FAM15H_EVNTSEL0 : MSR_K7_EVNTSEL0,
            .count_msr = core ? MSR_AMD_FAM15H_PERFCTR0 : MSR_K7_PERFCTR0,
            .stride = core ? AMD_CORE_STRIDE : 1,
        };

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

static bool can_pair(const struct xenprof_counter *event)
{
    return !is_intel() && has_amd_core_counters() && !(event->counter & 1);
}

bool xenprof_pmu_accepts(const struct xenprof_counter *events,
                         unsigned int count, uint64_t free_counters)
{
    unsigned int i;

    for ( i = 0; i < count; i++ )
    {
        const struct xenprof_counter *event = &events[i];

        if ( event->config &
             ~(SELECT_CALLERS | (is_intel() ? 0 : SELECT_AMD_EVENT)) )
            return false;

        if ( event->flags &
             ~(XENPROF_COUNTER_PAIR | XENPROF_COUNTER_CYCLES |
               XENPROF_COUNTER_TUNED | XENPROF_COUNTER_SKIP_ALL) )
            return false;

        if ( event->counter >= 64 || (counters_of(event) & ~free_counters) ||
             ((event->flags & XENPROF_COUNTER_PAIR) && !can_pair(event)) )
            return false;

        free_counters &= ~counters_of(event);
    }

    return true;
}

struct counter xenprof_pmu_locate(const struct pmu *pmu,
                                  const struct xenprof_counter *event)
{
    unsigned int fixed = event->counter - XENPROF_FIRST_FIXED;
    uint64_t modulus = 2ULL << (pmu->width - 1);

    if ( event->counter >= XENPROF_FIRST_FIXED )
        return (struct counter){
            .select_msr = MSR_CORE_PERF_FIXED_CTR_CTRL,
            .select_mask = FIXED_FIELD << FIXED_SHIFT(fixed),
            .count_msr = MSR_CORE_PERF_FIXED_CTR0 + fixed,
            .modulus = modulus,
        };

    return (struct counter){
        .select_msr = pmu->select_msr + event->counter * pmu->stride,
        .select_mask = ~0ULL,
        .count_msr = pmu->count_msr + event->counter * pmu->stride,
        .modulus = is_intel() ? 0 : modulus,
    };
}

void xenprof_pmu_select(const struct counter *counter,
                        const struct xenprof_counter *event, bool on)
{
    bool pair = event->flags & XENPROF_COUNTER_PAIR;
    bool silent = event->flags & COUNTER_IS_SILENT;
    uint64_t old, select = event->config | SELECT_ENABLE |
                           (silent ? 0 : SELECT_INTERRUPT);

    if ( event->counter >= XENPROF_FIRST_FIXED )
        select = (FIXED_EVERY_RING | (silent ? 0 : FIXED_INTERRUPT))
                 << FIXED_SHIFT(event->counter - XENPROF_FIRST_FIXED);

    /* The odd counter of a pair is on for as long as the even one is. */
    if ( pair && on )
        wrmsr_safe(counter->select_msr + AMD_CORE_STRIDE,
                   SELECT_AMD_MERGE | SELECT_ENABLE);

    rdmsrl(counter->select_msr, old);
    wrmsr_safe(counter->select_msr,
               (old & ~counter->select_mask) | (on ? select : 0));

    if ( pair && !on )
        wrmsr_safe(counter->select_msr + AMD_CORE_STRIDE, 0);
}

bool xenprof_pmu_was_reset(const struct counter *counter)
{
    uint64_t select;

    rdmsrl(counter->select_msr, select);

    return !(select & counter->select_mask);
}

uint64_t xenprof_pmu_enable(const struct pmu *pmu, uint64_t bits)
{
    uint64_t old;

    if ( !pmu->global_control_msr ||
         read_msr_safe(pmu->global_control_msr, &old) )
        return 0;

    wrmsr_safe(pmu->global_control_msr, old | bits);

    return bits & ~old;
}

void xenprof_pmu_restore(const struct pmu *pmu, uint64_t added)
{
    uint64_t old;

    if ( added && !read_msr_safe(pmu->global_control_msr, &old) )
        wrmsr_safe(pmu->global_control_msr, old & ~added);
}

/* Under another hypervisor the MSRs may fault, or be there and do nothing. */
static unsigned int try_counting(const struct pmu *pmu)
{
    unsigned int i, offset, first_free = pmu->count;
    uint64_t value, global;

    for ( i = first_counter(); i < pmu->count; i++ )
    {
        if ( xenprof_pmu_taken & (1ULL << i) )
            continue;
        if ( read_msr_safe(pmu->select_msr + i * pmu->stride, &value) )
            return XENPROF_PMU_ABSENT;
        if ( value & SELECT_ENABLE )
            return XENPROF_PMU_IN_USE;
        first_free = min(first_free, i);
    }

    if ( first_free == pmu->count )
        return XENPROF_PMU_IN_USE;

    offset = first_free * pmu->stride;
    if ( wrmsr_safe(pmu->count_msr + offset, 1) ||
         read_msr_safe(pmu->count_msr + offset, &value) || value != 1 )
        return XENPROF_PMU_ABSENT;

    global = xenprof_pmu_enable(pmu, 1ULL << first_free);
    wrmsr_safe(pmu->select_msr + offset,
               (is_intel() ? INTEL_CYCLES : AMD_CYCLES) | SELECT_OS |
                   SELECT_ENABLE);
    udelay(10);
    wrmsr_safe(pmu->select_msr + offset, 0);
    xenprof_pmu_restore(pmu, global);

    if ( read_msr_safe(pmu->count_msr + offset, &value) || value == 1 )
        return XENPROF_PMU_STUCK;

    return XENPROF_PMU_USABLE;
}

/* Some servers' firmware keeps fixed counters running, to manage power. */
static uint64_t busy_fixed_counters(const struct pmu *pmu)
{
    uint64_t control, busy = 0;
    unsigned int i;

    for ( i = 0; i < pmu->nr_fixed; i++ )
        if ( read_msr_safe(MSR_CORE_PERF_FIXED_CTR_CTRL, &control) ||
             (control >> FIXED_SHIFT(i) & FIXED_FIELD) )
            busy |= 1ULL << (XENPROF_FIRST_FIXED + i);

    return busy;
}

void xenprof_pmu_probe(struct xenprof_info *info)
{
    struct pmu pmu = xenprof_this_pmu();

    info->pmu.signature = cpuid_eax(1);
    if ( first_counter() )
        info->pmu.flags |= XENPROF_INFO_WATCHDOG;
    if ( is_intel() )
        info->pmu.flags |= XENPROF_INFO_INTEL;
    if ( is_intel() && boot_cpu_data.cpuid_level >= 7 &&
         (cpuid_count_edx(7, 0) & (1U << 15)) )
        info->pmu.flags |= XENPROF_INFO_HYBRID;

    if ( vpmu_mode != XENPMU_MODE_OFF )
        info->pmu.status = XENPROF_PMU_VPMU;
    else if ( pmu.count <= first_counter() )
        info->pmu.status = XENPROF_PMU_ABSENT;
    else
        info->pmu.status = try_counting(&pmu);

    if ( info->pmu.status != XENPROF_PMU_USABLE )
        return;

    info->pmu.free_counters = all_counters(&pmu) & ~busy_fixed_counters(&pmu) &
                              ~xenprof_pmu_taken & (~0ULL << first_counter());
    info->pmu.nr_counters =
        min_t(unsigned int, hweight64(info->pmu.free_counters), MAX_EVENTS);
}

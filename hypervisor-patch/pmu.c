/* SPDX-License-Identifier: GPL-2.0-only */
/* Finding a CPU's counters, and whether they are free and working. */
#include <xen/delay.h>
#include <xen/sched.h>

#include <asm/vpmu.h>

#include "pmu.h"

#define AMD_CYCLES 0x76
#define INTEL_CYCLES 0x3c
#define AMD_GLOBAL_CONTROL 0xc0000301U
#define AMD_GLOBAL_STATUS_CLEAR 0xc0000302U

struct pmu xenprof_this_pmu(void)
{
    struct pmu pmu = { 0 };

    if ( is_intel() && boot_cpu_data.cpuid_level >= 0xa )
    {
        unsigned int eax = cpuid_eax(0xa), version = eax & 0xff;

        pmu = (struct pmu){ version ? (eax >> 8) & 0xff : 0, (eax >> 16) & 0xff,
                            MSR_P6_EVNTSEL(0), MSR_P6_PERFCTR(0), 1 };
        /* Further counters are not at these addresses. */
        pmu.count = pmu.width >= 32 && pmu.width <= 64 ? min(pmu.count, 8U) : 0;
        /* On some parts, microcode takes counter 3 to make TSX work. */
        if ( cpu_has_tsx_force_abort && !rtm_disabled )
            pmu.count = min(pmu.count, 3U);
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

uint64_t xenprof_pmu_enable(const struct pmu *pmu, uint64_t bits)
{
    uint64_t old = 0;

    if ( pmu->global_control_msr && !rdmsr_safe(pmu->global_control_msr, old) )
        wrmsr_safe(pmu->global_control_msr, old | bits);

    return old;
}

void xenprof_pmu_restore(const struct pmu *pmu, uint64_t old)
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

    global = xenprof_pmu_enable(pmu, 1ULL << first_counter());
    wrmsr_safe(pmu->select_msr + offset,
               (is_intel() ? INTEL_CYCLES : AMD_CYCLES) | SELECT_OS |
                   SELECT_ENABLE);
    udelay(10);
    wrmsr_safe(pmu->select_msr + offset, 0);
    xenprof_pmu_restore(pmu, global);

    if ( rdmsr_safe(pmu->count_msr + offset, value) || value == 1 )
        return XENPROF_PMU_STUCK;

    return XENPROF_PMU_USABLE;
}

void xenprof_pmu_probe(struct xenprof_info *info)
{
    struct pmu pmu = xenprof_this_pmu();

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

    if ( info->pmu.status == XENPROF_PMU_USABLE )
        info->pmu.nr_counters =
            min_t(unsigned int, pmu.count - first_counter(), MAX_EVENTS);
}

/* SPDX-License-Identifier: GPL-2.0-only */
/* AMD's and Intel's core counters. */
#ifndef XENPROF_PMU_H
#define XENPROF_PMU_H

#include <xen/sched.h>

#include <asm/apic.h>
#include <asm/nmi.h>

#include "private.h"

#define SELECT_USER (1U << 16)
#define SELECT_OS (1U << 17)
#define SELECT_INTERRUPT (1U << 20)
#define SELECT_ENABLE (1U << 22)
/* Event, unit mask, privilege, edge, invert and count mask. */
#define SELECT_CALLERS 0xff87ffffU
/* AMD's upper event bits. Its host-only and guest-only bits stay clear. */
#define SELECT_AMD_EVENT (0xfULL << 32)

/* Where a CPU's counters are. Hybrid parts differ from core to core. */
struct pmu {
    unsigned int count, width;
    unsigned int select_msr, count_msr, stride;
    unsigned int global_control_msr, global_clear_msr; /* 0 if there are none */
};

static inline bool is_intel(void)
{
    return boot_cpu_data.x86_vendor == X86_VENDOR_INTEL;
}

/* The watchdog owns counter 0. */
static inline unsigned int first_counter(void)
{
    return nmi_watchdog == NMI_LOCAL_APIC;
}

struct pmu xenprof_this_pmu(void);
/* Sets @bits in the global control, if there is one. Returns its old value. */
uint64_t xenprof_pmu_enable(const struct pmu *pmu, uint64_t bits);
void xenprof_pmu_restore(const struct pmu *pmu, uint64_t old);

#endif /* XENPROF_PMU_H */

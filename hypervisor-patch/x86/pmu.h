/* SPDX-License-Identifier: GPL-2.0-only */
/* AMD's and Intel's core counters. */
#ifndef XENPROF_PMU_H
#define XENPROF_PMU_H

#include <xen/sched.h>

#include <asm/apic.h>
#include <asm/nmi.h>

#include "common/state.h"

#define SELECT_USER (1U << 16)
#define SELECT_OS (1U << 17)
#define SELECT_INTERRUPT (1U << 20)
#define SELECT_ENABLE (1U << 22)
/* Event, unit mask, privilege, edge, invert and count mask. */
#define SELECT_CALLERS 0xff87ffffU
/* AMD's upper event bits. Its host-only and guest-only bits stay clear. */
#define SELECT_AMD_EVENT (0xfULL << 32)
/* Makes an odd counter the upper 16 bits of the one before it. */
#define SELECT_AMD_MERGE (SELECT_AMD_EVENT | 0xff)
#define AMD_MERGED_SIGN 0xffff

/* A fixed counter's field of MSR_CORE_PERF_FIXED_CTR_CTRL. */
#define FIXED_FIELD 0xfULL
#define FIXED_EVERY_RING 3ULL
#define FIXED_INTERRUPT 8ULL
#define FIXED_SHIFT(index) (4 * (index))

/* From a select or count MSR of AMD's core counters to the next counter's. */
#define AMD_CORE_STRIDE 2

/* Beside the XENPROF_COUNTER_* flags: its overflows raise no interrupt. */
#define COUNTER_IS_SILENT (1U << 31)

/* Where a CPU's counters are. Hybrid parts differ from core to core. */
struct pmu {
    unsigned int count, nr_fixed, width;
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

/* The counters that @event takes, as bits of the global registers. */
static inline uint64_t counters_of(const struct xenprof_counter *event)
{
    return (event->flags & XENPROF_COUNTER_PAIR ? 3ULL : 1ULL)
           << event->counter;
}

static inline uint64_t counters_of_all(const struct xenprof_counter *events,
                                       unsigned int count)
{
    uint64_t bits = 0;

    while ( count-- )
        bits |= counters_of(&events[count]);

    return bits;
}

static inline uint64_t all_counters(const struct pmu *pmu)
{
    return ((1ULL << pmu->count) - 1) | ((1ULL << pmu->nr_fixed) - 1)
                                            << XENPROF_FIRST_FIXED;
}

/* The counters that a session and exact counting have, under the lock. */
extern uint64_t xenprof_pmu_taken;

struct pmu xenprof_this_pmu(void);
void xenprof_pmu_probe(struct xenprof_info *info);
/* Whether @events are safe to program on @free_counters. */
bool xenprof_pmu_accepts(const struct xenprof_counter *events,
                         unsigned int count, uint64_t free_counters);
/* Where @event's counter is. Nothing else in the result is set. */
struct counter xenprof_pmu_locate(const struct pmu *pmu,
                                  const struct xenprof_counter *event);
/* Starts or stops the counter. */
void xenprof_pmu_select(const struct counter *counter,
                        const struct xenprof_counter *event, bool on);
/* A suspend resets CPU 0's counters, and Xen calls no notifier for that CPU. */
bool xenprof_pmu_was_reset(const struct counter *counter);
/* Sets @bits in the global control, if any. Returns those to clear again. */
uint64_t xenprof_pmu_enable(const struct pmu *pmu, uint64_t bits);
void xenprof_pmu_restore(const struct pmu *pmu, uint64_t added);

#endif /* XENPROF_PMU_H */

/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the lab's performance counters meet the rest of QEMU. */
#ifndef LAB_PMU_H
#define LAB_PMU_H

/* These three return false for a register that is not the PMU's. */
bool lab_pmu_rdmsr(CPUState *cs, uint32_t msr, uint64_t *value);
bool lab_pmu_wrmsr(CPUState *cs, uint32_t msr, uint64_t value, uintptr_t pc);
bool lab_pmu_rdpmc(CPUState *cs, uint32_t index, uint64_t *value);

/* Add the PMU to the answer that CPUID has just left in the registers. */
void lab_pmu_cpuid(CPUState *cs, uint32_t leaf);

/* Called on entering and leaving the execution loop, to follow halts. */
void lab_pmu_track_halt(CPUState *cs);

/* In apic.c: raise the LVTPC interrupt, and then mask it if @mask. */
void apic_deliver_pmi(DeviceState *apic, bool mask);

#endif

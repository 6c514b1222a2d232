// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * x86 performance counters for QEMU's emulator, driven by the virtual clock.
 *
 * "-cpu ...,pmu=on" gives an Intel CPU architectural counters (version 3), an
 * AMD CPU of family 17h or later core counters with PerfMonV2, and an older
 * AMD CPU the four legacy counters. Cycles run at the TSC's rate and
 * instructions at one a nanosecond, which is exact under "-icount shift=0".
 * Both stop in halt. No other event advances.
 */
#include "qemu/osdep.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "hw/i386/lab-pmu.h"
#include "qemu/main-loop.h"
#include "qemu/timer.h"
#include "sysemu/cpu-timers.h"
#include "tcg/helper-tcg.h"

#define MAX_CPUS 256
#define COUNTER_BITS 48
#define COUNTER_MASK MAKE_64BIT_MASK(0, COUNTER_BITS)

#define AMD_LEGACY_COUNTERS 4
#define AMD_CORE_COUNTERS 6
#define AMD_LEGACY_SELECT 0xc0010000
#define AMD_LEGACY_COUNT 0xc0010004
#define AMD_CORE_SELECT 0xc0010200 /* selects and counts alternate */
#define AMD_GLOBAL_STATUS 0xc0000300
#define AMD_GLOBAL_CONTROL 0xc0000301
#define AMD_GLOBAL_CLEAR 0xc0000302

#define INTEL_VERSION 3
#define INTEL_COUNTERS 4
#define INTEL_FIXED_COUNTERS 3
#define INTEL_COUNT 0xc1
#define INTEL_SELECT 0x186
#define INTEL_FIXED_COUNT 0x309
#define INTEL_CAPABILITIES 0x345
#define INTEL_FIXED_CONTROL 0x38d
#define INTEL_GLOBAL_STATUS 0x38e
#define INTEL_GLOBAL_CONTROL 0x38f
#define INTEL_GLOBAL_CLEAR 0x390
#define INTEL_WIDE_COUNT 0x4c1
#define INTEL_CAN_WRITE_WIDE BIT(13)
/* In IA32_MISC_ENABLE: counters are there, BTS and PEBS are not. */
#define INTEL_MISC_PMU (BIT(7) | BIT(11) | BIT(12))

#define SELECT_RINGS (BIT(16) | BIT(17))
#define SELECT_INTERRUPT BIT(20)
#define SELECT_ENABLE BIT(22)
#define FIXED_RINGS 3
#define FIXED_INTERRUPT 8

/* A counter's number is its bit in the global registers. */
#define FIRST_FIXED 32
#define COUNTER_SLOTS (FIRST_FIXED + INTEL_FIXED_COUNTERS)

enum model {
	MODEL_NONE,
	MODEL_AMD,
	MODEL_ZEN,
	MODEL_INTEL
};

/* Changed under the iothread lock, by its own CPU or by its timer. */
struct pmu {
	X86CPU *cpu;
	enum model model;
	QEMUTimer *overflow_timer;
	int64_t updated_ns;
	bool halted;
	uint64_t present, counting; /* sets of counters */
	uint64_t global_control, global_status, fixed_control;
	uint64_t select[AMD_CORE_COUNTERS];
	uint64_t count[COUNTER_SLOTS];
};

#define for_each_counter(n, set)                                                                   \
	for (uint64_t left_ = (set), n; n = ctz64(left_), left_; left_ &= left_ - 1)

static int64_t start_ticks, start_us;

static void __attribute__((constructor)) note_start(void)
{
	start_ticks = cpu_get_host_ticks();
	start_us = g_get_monotonic_time();
}

/* The emulated TSC is the host's, or under icount the virtual clock. */
static double cycles_per_ns(void)
{
	static double rate;

	if (icount_enabled())
		return 1;
	if (!rate)
		rate = (cpu_get_host_ticks() - start_ticks) /
		       (1000.0 * (g_get_monotonic_time() - start_us));
	return rate;
}

static unsigned int fixed_field(const struct pmu *pmu, unsigned int n)
{
	return extract64(pmu->fixed_control, 4 * (n - FIRST_FIXED), 4);
}

static double events_per_ns(const struct pmu *pmu, unsigned int n)
{
	uint64_t select;

	if (n >= FIRST_FIXED)
		return n == FIRST_FIXED ? 1 : cycles_per_ns();
	select = pmu->select[n];
	if (extract64(select, 32, 4)) /* AMD's high event bits */
		return 0;
	if ((select & 0xff) == (pmu->model == MODEL_INTEL ? 0x3c : 0x76))
		return cycles_per_ns();
	return (select & 0xff) == 0xc0 ? 1 : 0;
}

static bool is_enabled(const struct pmu *pmu, unsigned int n)
{
	if (n >= FIRST_FIXED)
		return fixed_field(pmu, n) & FIXED_RINGS;
	return (pmu->select[n] & SELECT_ENABLE) && (pmu->select[n] & SELECT_RINGS);
}

static bool interrupts(const struct pmu *pmu, unsigned int n)
{
	if (n >= FIRST_FIXED)
		return fixed_field(pmu, n) & FIXED_INTERRUPT;
	return pmu->select[n] & SELECT_INTERRUPT;
}

/* Count the time since the last call, and raise what has overflowed. */
static void catch_up(struct pmu *pmu)
{
	int64_t now = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
	bool raise = false;

	for_each_counter(n, pmu->halted ? 0 : pmu->counting)
	{
		pmu->count[n] += (uint64_t)((now - pmu->updated_ns) * events_per_ns(pmu, n));
		if (pmu->count[n] <= COUNTER_MASK)
			continue;
		pmu->count[n] &= COUNTER_MASK;
		pmu->global_status |= BIT_ULL(n);
		raise |= interrupts(pmu, n);
	}
	pmu->updated_ns = now;
	if (raise)
		apic_deliver_pmi(pmu->cpu->apic_state, pmu->model == MODEL_INTEL);
}

static void plan_overflow(struct pmu *pmu)
{
	int64_t soonest = INT64_MAX;

	for_each_counter(n, pmu->halted ? 0 : pmu->counting)
	{
		int64_t wait = (COUNTER_MASK - pmu->count[n]) / events_per_ns(pmu, n) + 1;

		if (interrupts(pmu, n))
			soonest = MIN(soonest, pmu->updated_ns + wait);
	}
	if (soonest == INT64_MAX)
		timer_del(pmu->overflow_timer);
	else if (soonest != (int64_t)timer_expire_time_ns(pmu->overflow_timer))
		timer_mod(pmu->overflow_timer, soonest);
}

static void overflow_due(void *pmu)
{
	catch_up(pmu);
	plan_overflow(pmu);
}

static struct pmu *pmu_of(CPUState *cs)
{
	static struct pmu pmus[MAX_CPUS];
	struct pmu *pmu = &pmus[cs->cpu_index];
	const CPUX86State *env = cs->env_ptr;

	if (pmu->cpu)
		return pmu;
	pmu->cpu = X86_CPU(cs);
	if (!pmu->cpu->enable_pmu)
		return pmu;
	if (IS_INTEL_CPU(env)) {
		pmu->model = MODEL_INTEL;
		pmu->present = MAKE_64BIT_MASK(0, INTEL_COUNTERS) |
		               MAKE_64BIT_MASK(FIRST_FIXED, INTEL_FIXED_COUNTERS);
	} else if (0xf + extract32(env->cpuid_version, 20, 8) >= 0x17) {
		pmu->model = MODEL_ZEN;
		pmu->present = MAKE_64BIT_MASK(0, AMD_CORE_COUNTERS);
	} else {
		pmu->model = MODEL_AMD;
		pmu->present = MAKE_64BIT_MASK(0, AMD_LEGACY_COUNTERS);
	}
	/* Reset enables the general counters, for software that knows no better. */
	pmu->global_control = (uint32_t)pmu->present;
	pmu->overflow_timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, overflow_due, pmu);
	return pmu;
}

/* What an MSR stands for, and what a write to it does. */
struct reg {
	uint64_t *value; /* NULL if the MSR is not the PMU's */
	enum {
		STORE,
		STORE_COUNT,
		STORE_COUNT_32,
		CLEAR_BITS,
		READ_ONLY
	} write;
	uint64_t reserved; /* writing one of these bits faults */
};

static struct reg amd_reg(struct pmu *pmu, uint32_t msr)
{
	uint32_t core = msr - AMD_CORE_SELECT;

	if (msr - AMD_LEGACY_SELECT < AMD_LEGACY_COUNTERS)
		return (struct reg){ &pmu->select[msr - AMD_LEGACY_SELECT], STORE, 0 };
	if (msr - AMD_LEGACY_COUNT < AMD_LEGACY_COUNTERS)
		return (struct reg){ &pmu->count[msr - AMD_LEGACY_COUNT], STORE_COUNT, 0 };
	if (pmu->model != MODEL_ZEN)
		return (struct reg){ 0 };
	if (core < 2 * AMD_CORE_COUNTERS && core % 2)
		return (struct reg){ &pmu->count[core / 2], STORE_COUNT, 0 };
	if (core < 2 * AMD_CORE_COUNTERS)
		return (struct reg){ &pmu->select[core / 2], STORE, 0 };
	switch (msr) {
	case AMD_GLOBAL_STATUS:
		return (struct reg){ &pmu->global_status, READ_ONLY, 0 };
	case AMD_GLOBAL_CONTROL:
		return (struct reg){ &pmu->global_control, STORE, ~pmu->present };
	case AMD_GLOBAL_CLEAR:
		return (struct reg){ &pmu->global_status, CLEAR_BITS, 0 };
	default:
		return (struct reg){ 0 };
	}
}

static struct reg intel_reg(struct pmu *pmu, uint32_t msr)
{
	static uint64_t capabilities = INTEL_CAN_WRITE_WIDE;

	if (msr - INTEL_SELECT < INTEL_COUNTERS)
		return (struct reg){ &pmu->select[msr - INTEL_SELECT], STORE, ~0ULL << 32 };
	if (msr - INTEL_COUNT < INTEL_COUNTERS)
		return (struct reg){ &pmu->count[msr - INTEL_COUNT], STORE_COUNT_32, 0 };
	if (msr - INTEL_WIDE_COUNT < INTEL_COUNTERS)
		return (struct reg){ &pmu->count[msr - INTEL_WIDE_COUNT], STORE, ~COUNTER_MASK };
	if (msr - INTEL_FIXED_COUNT < INTEL_FIXED_COUNTERS)
		return (struct reg){ &pmu->count[FIRST_FIXED + msr - INTEL_FIXED_COUNT], STORE,
			             ~COUNTER_MASK };
	switch (msr) {
	case INTEL_CAPABILITIES:
		return (struct reg){ &capabilities, READ_ONLY, 0 };
	case INTEL_FIXED_CONTROL:
		return (struct reg){ &pmu->fixed_control, STORE,
			             ~0ULL << 4 * INTEL_FIXED_COUNTERS };
	case INTEL_GLOBAL_STATUS:
		return (struct reg){ &pmu->global_status, READ_ONLY, 0 };
	case INTEL_GLOBAL_CONTROL:
		return (struct reg){ &pmu->global_control, STORE, ~pmu->present };
	case INTEL_GLOBAL_CLEAR: /* the top three bits acknowledge other units */
		return (struct reg){ &pmu->global_status, CLEAR_BITS,
			             ~(pmu->present | MAKE_64BIT_MASK(61, 3)) };
	default:
		return (struct reg){ 0 };
	}
}

static struct reg find_reg(struct pmu *pmu, uint32_t msr)
{
	if (pmu->model == MODEL_NONE)
		return (struct reg){ 0 };
	return pmu->model == MODEL_INTEL ? intel_reg(pmu, msr) : amd_reg(pmu, msr);
}

static uint64_t read_current(struct pmu *pmu, const uint64_t *reg)
{
	uint64_t value;

	qemu_mutex_lock_iothread();
	catch_up(pmu);
	value = *reg;
	qemu_mutex_unlock_iothread();
	return value;
}

bool lab_pmu_rdmsr(CPUState *cs, uint32_t msr, uint64_t *value)
{
	struct pmu *pmu = pmu_of(cs);
	struct reg reg = find_reg(pmu, msr);

	if (pmu->model == MODEL_INTEL && msr == MSR_IA32_MISC_ENABLE) {
		*value = pmu->cpu->env.msr_ia32_misc_enable | INTEL_MISC_PMU;
		return true;
	}
	if (!reg.value)
		return false;
	*value = reg.write == CLEAR_BITS ? 0 : read_current(pmu, reg.value);
	return true;
}

bool lab_pmu_rdpmc(CPUState *cs, uint32_t index, uint64_t *value)
{
	struct pmu *pmu = pmu_of(cs);
	uint32_t n = index & BIT(30) ? index - BIT(30) + FIRST_FIXED : index;

	if (n >= COUNTER_SLOTS || !(pmu->present & BIT_ULL(n)))
		return false;
	*value = read_current(pmu, &pmu->count[n]);
	return true;
}

bool lab_pmu_wrmsr(CPUState *cs, uint32_t msr, uint64_t value, uintptr_t pc)
{
	struct pmu *pmu = pmu_of(cs);
	struct reg reg = find_reg(pmu, msr);

	if (!reg.value)
		return false;
	if (reg.write == READ_ONLY || (value & reg.reserved))
		raise_exception_err_ra(cs->env_ptr, EXCP0D_GPF, 0, pc);

	qemu_mutex_lock_iothread();
	catch_up(pmu);
	if (reg.write == CLEAR_BITS)
		*reg.value &= ~value;
	else if (reg.write == STORE_COUNT_32)
		*reg.value = (int64_t)(int32_t)value & COUNTER_MASK;
	else
		*reg.value = reg.write == STORE_COUNT ? value & COUNTER_MASK : value;
	pmu->counting = 0;
	for_each_counter(n, pmu->global_control)
	{
		if (is_enabled(pmu, n) && events_per_ns(pmu, n))
			pmu->counting |= BIT_ULL(n);
	}
	plan_overflow(pmu);
	qemu_mutex_unlock_iothread();
	return true;
}

void lab_pmu_track_halt(CPUState *cs)
{
	struct pmu *pmu = pmu_of(cs);

	if (!pmu->counting || pmu->halted == !!cs->halted)
		return;
	qemu_mutex_lock_iothread();
	catch_up(pmu);
	pmu->halted = cs->halted;
	plan_overflow(pmu);
	qemu_mutex_unlock_iothread();
}

void lab_pmu_cpuid(CPUState *cs, uint32_t leaf)
{
	const struct pmu *pmu = pmu_of(cs);
	target_ulong *regs = pmu->cpu->env.regs;

	if (pmu->model == MODEL_INTEL && leaf == 1) {
		regs[R_ECX] |= CPUID_EXT_PDCM;
	} else if (pmu->model == MODEL_INTEL && leaf == 0xa) {
		regs[R_EAX] = INTEL_VERSION | INTEL_COUNTERS << 8 | COUNTER_BITS << 16 | 7 << 24;
		regs[R_EBX] = 0x78; /* of the seven events, no cache or branch ones */
		regs[R_ECX] = 0;
		regs[R_EDX] = INTEL_FIXED_COUNTERS | COUNTER_BITS << 5;
	} else if (pmu->model == MODEL_ZEN && leaf == 0x80000001) {
		regs[R_ECX] |= CPUID_EXT3_PERFCORE;
	} else if (pmu->model == MODEL_ZEN && leaf == 0x80000022) {
		regs[R_EAX] = 1; /* PerfMonV2 */
		regs[R_EBX] = AMD_CORE_COUNTERS;
	}
}

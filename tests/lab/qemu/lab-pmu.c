// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * x86 performance counters for QEMU's emulator, driven by the virtual clock.
 *
 * "-cpu ...,pmu=on" gives an Intel CPU architectural counters (version 3), an
 * AMD CPU of family 17h or later core counters with PerfMonV2, one of family
 * 15h core counters without it, and any other the four legacy counters.
 * "-device lab-pmu" sets the core clock and how late interrupts come.
 * docs/internals/lab.md lists the events that advance. All of them stop in halt.
 */
#include "qemu/osdep.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "hw/i386/lab-pmu.h"
#include "hw/qdev-properties.h"
#include "qapi/error.h"
#include "qemu/main-loop.h"
#include "qemu/timer.h"
#include "sysemu/cpu-timers.h"
#include "tcg/helper-tcg.h"

#define MAX_CPUS 256
#define COUNTER_BITS 48
#define COUNTER_MASK MAKE_64BIT_MASK(0, COUNTER_BITS)
#define MAX_LATE_INTERRUPTS 32
#define RING_POLL_NS 100000
#define CLOCK_STEP_NS 250000000

#define MSR_MPERF 0xe7
#define MSR_APERF 0xe8
/* No real CPU's. When it overflows on CPU 0, the PMU is reset, as by a suspend to RAM. */
#define LAB_POWER_LOSS 0xffee
#define USER_MISSES_PER_NS 0.01

#define AMD_LEGACY_COUNTERS 4
#define AMD_CORE_COUNTERS 6
#define AMD_LEGACY_SELECT 0xc0010000
#define AMD_LEGACY_COUNT 0xc0010004
#define AMD_CORE_SELECT 0xc0010200 /* selects and counts alternate */
#define AMD_GLOBAL_STATUS 0xc0000300
#define AMD_GLOBAL_CONTROL 0xc0000301
#define AMD_GLOBAL_CLEAR 0xc0000302
#define AMD_CYCLES 0x76
#define AMD_FLOPS 0x03
#define AMD_CACHE_MISSES 0x077e
#define ZEN_CACHE_MISSES 0x0964
#define AMD_MERGE 0xf000000ffULL
#define AMD_EVENT 0xf000000ffULL
#define AMD_MERGED_SIGN 0xffff /* in the odd counter of a pair */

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
#define INTEL_CYCLES 0x003c
#define INTEL_BUS_CYCLES 0x013c
#define INTEL_CACHE_MISSES 0x412e
#define INTEL_L1D_PENDING 0x0148
#define INTEL_PRECISE_INSTRUCTIONS 0x01c0
#define INTEL_HASWELL_SERVER 0x3f
/* In IA32_MISC_ENABLE: counters are there, BTS and PEBS are not. */
#define INTEL_MISC_PMU (BIT(7) | BIT(11) | BIT(12))

#define INSTRUCTIONS 0xc0
#define SELECT_USER BIT(16)
#define SELECT_OS BIT(17)
#define SELECT_INTERRUPT BIT(20)
#define SELECT_ENABLE BIT(22)
#define FIXED_OS 1
#define FIXED_USER 2
#define FIXED_INTERRUPT 8

/* A counter's number is its bit in the global registers. */
#define FIRST_FIXED 32
#define COUNTER_SLOTS (FIRST_FIXED + INTEL_FIXED_COUNTERS)

enum model {
	MODEL_NONE,
	MODEL_AMD,
	MODEL_BULLDOZER,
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
	uint64_t aperf, mperf;
	int64_t interrupts_due_ns[MAX_LATE_INTERRUPTS]; /* 0 in a free slot */
};

struct settings {
	DeviceState parent;
	uint32_t late_nmi_us;
	/* In percent of the TSC's rate. The clock alternates between the two, if both are given. */
	uint32_t core_clock, other_clock;
	bool hides_core_counters;
	bool user_misses;
};

static struct settings settings;

#define for_each_counter(n, set)                                                                   \
	for (uint64_t left_ = (set), n; n = ctz64(left_), left_; left_ &= left_ - 1)

static int64_t start_ticks, start_us;

static void __attribute__((constructor)) note_start(void)
{
	start_ticks = cpu_get_host_ticks();
	start_us = g_get_monotonic_time();
}

/* The emulated TSC is the host's, or under icount the virtual clock. */
static double ticks_per_ns(void)
{
	static double rate;

	if (icount_enabled())
		return 1;
	if (!rate)
		rate = (cpu_get_host_ticks() - start_ticks) /
		       (1000.0 * (g_get_monotonic_time() - start_us));
	return rate;
}

/* How long the cycles of the first @ns would take at the TSC's rate. */
static double core_time(int64_t ns)
{
	double first = settings.core_clock / 100.0;
	double second = (settings.other_clock ?: settings.core_clock) / 100.0;
	int64_t rest = ns % (2 * CLOCK_STEP_NS);

	return (ns - rest) * (first + second) / 2 + MIN(rest, CLOCK_STEP_NS) * first +
	       MAX(rest - CLOCK_STEP_NS, 0) * second;
}

static double cycles_per_ns(int64_t from_ns, int64_t to_ns)
{
	to_ns = MAX(to_ns, from_ns + 1000); /* for a double's precision */
	return ticks_per_ns() * (core_time(to_ns) - core_time(from_ns)) / (to_ns - from_ns);
}

static unsigned int fixed_field(const struct pmu *pmu, unsigned int n)
{
	return extract64(pmu->fixed_control, 4 * (n - FIRST_FIXED), 4);
}

static double intel_rate(const struct pmu *pmu, unsigned int n, double cycles)
{
	uint32_t version = pmu->cpu->env.cpuid_version;
	unsigned int model = extract32(version, 4, 4) | extract32(version, 16, 4) << 4;

	if (n >= FIRST_FIXED)
		return n == FIRST_FIXED ? 1 : n == FIRST_FIXED + 1 ? cycles : ticks_per_ns();
	switch (pmu->select[n] & 0xffff) {
	case INTEL_CYCLES:
		return cycles;
	case INTEL_BUS_CYCLES:
		return 0.1;
	case INSTRUCTIONS:
		return 1;
	case INTEL_PRECISE_INSTRUCTIONS:
		return n == 1;
	case INTEL_L1D_PENDING:
		return model != INTEL_HASWELL_SERVER || n == 2;
	default:
		return 0;
	}
}

static bool is_merged(const struct pmu *pmu, unsigned int n)
{
	return pmu->model == MODEL_ZEN && n % 2 == 0 &&
	       (pmu->select[n + 1] & (AMD_EVENT | SELECT_ENABLE)) == (AMD_MERGE | SELECT_ENABLE);
}

static double amd_rate(const struct pmu *pmu, unsigned int n, double cycles)
{
	switch (pmu->select[n] & AMD_EVENT) {
	case AMD_CYCLES:
		return pmu->model != MODEL_BULLDOZER || n < 3 ? cycles : 0;
	case INSTRUCTIONS:
		return 1;
	case AMD_FLOPS: /* a single counter of Zen's misses the large increments */
		if (pmu->model == MODEL_ZEN)
			return is_merged(pmu, n) ? 1 : 0.25;
		return pmu->model == MODEL_BULLDOZER && n == 3;
	default:
		return 0;
	}
}

static bool is_power_loss(const struct pmu *pmu, unsigned int n)
{
	return n < FIRST_FIXED && (pmu->select[n] & 0xffff) == LAB_POWER_LOSS;
}

/* There is no cache. So that tests can tell guests apart, code outside ring 0 can be said to miss.
 */
static bool is_user_miss(const struct pmu *pmu, unsigned int n)
{
	unsigned int event = pmu->model == MODEL_INTEL ? INTEL_CACHE_MISSES
	                     : pmu->model == MODEL_ZEN ? ZEN_CACHE_MISSES
	                                               : AMD_CACHE_MISSES;

	return settings.user_misses && n < FIRST_FIXED && (pmu->select[n] & 0xffff) == event;
}

/* Between the last update and @until_ns. */
static double events_per_ns(const struct pmu *pmu, unsigned int n, int64_t until_ns)
{
	double cycles = cycles_per_ns(pmu->updated_ns, until_ns);

	if (is_power_loss(pmu, n))
		return 1;
	if (is_user_miss(pmu, n))
		return USER_MISSES_PER_NS;
	return pmu->model == MODEL_INTEL ? intel_rate(pmu, n, cycles) : amd_rate(pmu, n, cycles);
}

static bool counts_in(const struct pmu *pmu, unsigned int n, bool ring_0)
{
	if (n >= FIRST_FIXED)
		return fixed_field(pmu, n) & (ring_0 ? FIXED_OS : FIXED_USER);
	if (ring_0 && is_user_miss(pmu, n))
		return false;
	return (pmu->select[n] & SELECT_ENABLE) &&
	       (pmu->select[n] & (ring_0 ? SELECT_OS : SELECT_USER));
}

static bool interrupts(const struct pmu *pmu, unsigned int n)
{
	if (n >= FIRST_FIXED)
		return fixed_field(pmu, n) & FIXED_INTERRUPT;
	return pmu->select[n] & SELECT_INTERRUPT;
}

static void reset(struct pmu *pmu)
{
	memset(pmu->select, 0, sizeof(pmu->select));
	memset(pmu->count, 0, sizeof(pmu->count));
	pmu->counting = pmu->global_status = pmu->fixed_control = pmu->aperf = pmu->mperf = 0;
	/* Reset enables the general counters, for software that knows no better. */
	pmu->global_control = (uint32_t)pmu->present;
}

/* Each overflow has an interrupt of its own, which comes whatever is done to the counter. */
static void queue_interrupt(struct pmu *pmu, int64_t now)
{
	for (int i = 0; i < MAX_LATE_INTERRUPTS; i++) {
		if (!pmu->interrupts_due_ns[i]) {
			pmu->interrupts_due_ns[i] =
				now + g_random_int_range(0, settings.late_nmi_us * 1000 + 1);
			return;
		}
	}
}

static void deliver_interrupts(struct pmu *pmu, int64_t now)
{
	bool raise = false;

	for (int i = 0; i < MAX_LATE_INTERRUPTS; i++) {
		if (pmu->interrupts_due_ns[i] && pmu->interrupts_due_ns[i] <= now) {
			pmu->interrupts_due_ns[i] = 0;
			raise = true;
		}
	}
	if (raise)
		apic_deliver_pmi(pmu->cpu->apic_state, pmu->model == MODEL_INTEL);
}

static void overflow(struct pmu *pmu, unsigned int n, int64_t now)
{
	pmu->count[n] &= COUNTER_MASK;
	if (is_merged(pmu, n) && ++pmu->count[n + 1] != AMD_MERGED_SIGN + 1)
		return;
	if (is_merged(pmu, n))
		pmu->count[n + 1] = 0;
	pmu->global_status |= BIT_ULL(n);
	if (is_power_loss(pmu, n) && CPU(pmu->cpu)->cpu_index == 0)
		reset(pmu);
	else if (interrupts(pmu, n))
		queue_interrupt(pmu, now);
}

/* Count the time since the last call, all of it in the present ring, and raise what is due. */
static void catch_up(struct pmu *pmu)
{
	int64_t now = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
	int64_t ns = pmu->halted ? 0 : now - pmu->updated_ns;
	bool ring_0 = !(qatomic_read(&pmu->cpu->env.hflags) & HF_CPL_MASK);

	pmu->mperf += (uint64_t)(ns * ticks_per_ns());
	pmu->aperf += (uint64_t)(ns * cycles_per_ns(pmu->updated_ns, now));
	for_each_counter(n, ns ? pmu->counting : 0)
	{
		if (counts_in(pmu, n, ring_0))
			pmu->count[n] += (uint64_t)(ns * events_per_ns(pmu, n, now));
		if (pmu->count[n] > COUNTER_MASK)
			overflow(pmu, n, now);
	}
	pmu->updated_ns = now;
	deliver_interrupts(pmu, now);
}

static void plan_overflow(struct pmu *pmu)
{
	int64_t now = pmu->updated_ns, soonest = INT64_MAX;

	for_each_counter(n, pmu->halted ? 0 : pmu->counting)
	{
		int64_t wait = (COUNTER_MASK - pmu->count[n]) / events_per_ns(pmu, n, now) + 1;

		if (interrupts(pmu, n))
			soonest = MIN(soonest, now + wait);
		/* A hook in each change of ring would slow every boot, so the ring is polled. */
		if (counts_in(pmu, n, true) != counts_in(pmu, n, false))
			soonest = MIN(soonest, now + RING_POLL_NS);
		if (settings.other_clock)
			soonest = MIN(soonest, QEMU_ALIGN_UP(now + 1, CLOCK_STEP_NS));
	}
	for (int i = 0; i < MAX_LATE_INTERRUPTS; i++)
		soonest = MIN(soonest, pmu->interrupts_due_ns[i] ?: INT64_MAX);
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
	unsigned int amd_family = 0xf + extract32(env->cpuid_version, 20, 8);

	if (pmu->cpu)
		return pmu;
	pmu->cpu = X86_CPU(cs);
	if (!pmu->cpu->enable_pmu)
		return pmu;
	if (IS_INTEL_CPU(env)) {
		pmu->model = MODEL_INTEL;
		pmu->present = MAKE_64BIT_MASK(0, INTEL_COUNTERS) |
		               MAKE_64BIT_MASK(FIRST_FIXED, INTEL_FIXED_COUNTERS);
	} else if (amd_family >= 0x17 || amd_family == 0x15) {
		pmu->model = amd_family == 0x15 ? MODEL_BULLDOZER : MODEL_ZEN;
		pmu->present = MAKE_64BIT_MASK(0, AMD_CORE_COUNTERS);
	} else {
		pmu->model = MODEL_AMD;
		pmu->present = MAKE_64BIT_MASK(0, AMD_LEGACY_COUNTERS);
	}
	reset(pmu);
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
	if (pmu->model == MODEL_AMD)
		return (struct reg){ 0 };
	if (core < 2 * AMD_CORE_COUNTERS && core % 2)
		return (struct reg){ &pmu->count[core / 2], STORE_COUNT, 0 };
	if (core < 2 * AMD_CORE_COUNTERS)
		return (struct reg){ &pmu->select[core / 2], STORE, 0 };
	if (pmu->model != MODEL_ZEN)
		return (struct reg){ 0 };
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
	if (msr == MSR_APERF || msr == MSR_MPERF)
		return (struct reg){ msr == MSR_APERF ? &pmu->aperf : &pmu->mperf, STORE, 0 };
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
		if ((counts_in(pmu, n, true) || counts_in(pmu, n, false)) &&
		    events_per_ns(pmu, n, pmu->updated_ns))
			pmu->counting |= BIT_ULL(n);
	}
	plan_overflow(pmu);
	qemu_mutex_unlock_iothread();
	return true;
}

void lab_pmu_track_halt(CPUState *cs)
{
	struct pmu *pmu = pmu_of(cs);

	if (pmu->model == MODEL_NONE || pmu->halted == !!cs->halted)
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
	} else if ((pmu->model == MODEL_ZEN || pmu->model == MODEL_BULLDOZER) &&
	           leaf == 0x80000001) {
		regs[R_ECX] |= settings.hides_core_counters ? 0 : CPUID_EXT3_PERFCORE;
	} else if (pmu->model == MODEL_ZEN && leaf == 0x80000022) {
		regs[R_EAX] = 1; /* PerfMonV2 */
		regs[R_EBX] = AMD_CORE_COUNTERS;
	}
}

static void take_settings(DeviceState *device, Error **error)
{
	settings = *container_of(device, struct settings, parent);
	if (!settings.core_clock || settings.late_nmi_us > 100000)
		error_setg(error, "core-clock must be above 0, and late-nmi-us at most 100000");
}

static void init_settings_class(ObjectClass *class, void *unused)
{
	static Property properties[] = {
		DEFINE_PROP_UINT32("late-nmi-us", struct settings, late_nmi_us, 0),
		DEFINE_PROP_UINT32("core-clock", struct settings, core_clock, 100),
		DEFINE_PROP_UINT32("other-clock", struct settings, other_clock, 0),
		DEFINE_PROP_BOOL("masked-cpuid", struct settings, hides_core_counters, false),
		DEFINE_PROP_BOOL("user-misses", struct settings, user_misses, false),
		DEFINE_PROP_END_OF_LIST(),
	};

	DEVICE_CLASS(class)->realize = take_settings;
	device_class_set_props(DEVICE_CLASS(class), properties);
}

static const TypeInfo types[] = { {
	.name = "lab-pmu",
	.parent = TYPE_DEVICE,
	.instance_size = sizeof(struct settings),
	.class_init = init_settings_class,
} };

DEFINE_TYPES(types)

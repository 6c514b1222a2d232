/* SPDX-License-Identifier: MIT */
/* The performance counters, as they appear in control.h. */
#ifndef XENPROF_ABI_COUNTERS_H
#define XENPROF_ABI_COUNTERS_H

struct xenprof_pmu {
	uint32_t status;        /* XENPROF_PMU_* */
	uint32_t nr_counters;   /* how many events can be counted at once, at best */
	uint32_t flags;         /* XENPROF_INFO_* */
	uint32_t signature;     /* the family and model, as in EAX of CPUID leaf 1 */
	uint64_t free_counters; /* a bit for each */
};
#define XENPROF_FIRST_FIXED 32 /* the number of Intel's first fixed counter */
#define XENPROF_PMU_USABLE 0
#define XENPROF_PMU_ABSENT 1
#define XENPROF_PMU_VPMU 2   /* given to guests by vpmu= */
#define XENPROF_PMU_IN_USE 3 /* by firmware or xenoprof */
#define XENPROF_PMU_STUCK 4  /* its cycle counter does not advance */
#define XENPROF_INFO_HYBRID 1
#define XENPROF_INFO_INTEL 2
#define XENPROF_INFO_WATCHDOG 4 /* Xen's watchdog has counter 0 */

/* The extended family is 0 unless the family is 15. */
#define XENPROF_CPU_FAMILY(signature) (((signature) >> 8 & 0xf) + ((signature) >> 20 & 0xff))
#define XENPROF_AMD_BULLDOZER 0x15
#define XENPROF_AMD_ZEN 0x17 /* and all later families */

struct xenprof_counter {
	uint64_t config;   /* event, unit mask and modifiers, as in the event select MSR */
	uint32_t period;   /* in events, or in nanoseconds for the timer */
	uint32_t max_rate; /* samples a second on a CPU, above which the period grows */
	uint32_t counter;  /* which the caller chooses, since not all count every event */
	uint32_t flags;    /* XENPROF_COUNTER_* */
};
#define XENPROF_COUNTER_PAIR 1   /* AMD: merge the even counter with the next */
#define XENPROF_COUNTER_CYCLES 2 /* the event is the core's cycles */
#define XENPROF_COUNTER_TUNED 4  /* and its period is in TSC ticks, whatever the core's clock */
#define XENPROF_COUNTER_SKIP(layer) (8U << (layer)) /* take no sample in that layer */
#define XENPROF_COUNTER_SKIP_ALL 0x38U
#define XENPROF_MAX_RATE 50000
#define XENPROF_MIN_PERIOD 1000
#define XENPROF_MAX_PERIOD 0x7fffffff /* Intel sign-extends a counter's low 32 bits */

/* What a CPU has done outside halt in this session. Zero if it cannot measure its clock. */
struct xenprof_core_clock {
	uint64_t ns, cycles;
	uint64_t periods[4]; /* that those cycles make, for each XENPROF_COUNTER_CYCLES */
};
#define XENPROF_PERIODS_SHIFT 16 /* periods are in fixed point */

/* In each CPU's ring header. */
struct xenprof_counter_status {
	uint32_t advanced; /* a bit for each event whose counter has moved */
	uint32_t reserved;
	struct xenprof_core_clock clock;
};

#endif

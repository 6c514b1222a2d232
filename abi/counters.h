/* SPDX-License-Identifier: MIT */
/* The performance counters, as they appear in control.h. */
#ifndef XENPROF_ABI_COUNTERS_H
#define XENPROF_ABI_COUNTERS_H

struct xenprof_pmu {
	uint32_t status; /* XENPROF_PMU_* */
	uint32_t nr_counters;
	uint32_t flags; /* XENPROF_INFO_* */
	uint32_t reserved;
};
#define XENPROF_PMU_USABLE 0
#define XENPROF_PMU_ABSENT 1
#define XENPROF_PMU_VPMU 2   /* given to guests by vpmu= */
#define XENPROF_PMU_IN_USE 3 /* by firmware or xenoprof */
#define XENPROF_PMU_STUCK 4  /* its cycle counter does not advance */
#define XENPROF_INFO_HYBRID 1
#define XENPROF_INFO_INTEL 2

struct xenprof_counter {
	uint64_t config;   /* event, unit mask and modifiers, as in the event select MSR */
	uint32_t period;   /* in events, or in nanoseconds for the timer */
	uint32_t max_rate; /* samples a second on a CPU, above which the period grows */
};
#define XENPROF_MAX_RATE 50000
#define XENPROF_MIN_PERIOD 1000
#define XENPROF_MAX_PERIOD 0x7fffffff /* Intel sign-extends a counter's low 32 bits */

/* In each CPU's ring header. */
struct xenprof_counter_status {
	uint32_t advanced; /* a bit for each event whose counter has moved */
	uint32_t reserved;
};

#endif

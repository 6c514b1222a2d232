/* SPDX-License-Identifier: MIT */
/*
 * Samples of time that was spent off the CPU, and surveys of a domain's blocked threads.
 * docs/internals/off-cpu.md has the method.
 */
#ifndef XENPROF_ABI_OFF_CPU_H
#define XENPROF_ABI_OFF_CPU_H

#include "sample.h"

/*
 * Causes of a struct xenprof_sample that is of a wait, which has just ended. Its layer is Xen's,
 * its weight is 0, and its ip is the nanoseconds that it stands for. It is not counted as taken.
 */
#define XENPROF_CAUSE_WAITING 64 /* for a CPU */
#define XENPROF_CAUSE_CAPPED 65
#define XENPROF_CAUSE_QEMU 66            /* for the device model, at no known address */
#define XENPROF_CAUSE_QEMU_PORT 67       /* number: the port */
#define XENPROF_CAUSE_QEMU_MEMORY 0x8000 /* see xenprof_qemu_memory() */
/* These two are only in recordings. */
#define XENPROF_CAUSE_BLOCKED 68 /* a thread in uninterruptible sleep */
#define XENPROF_CAUSE_SURVEY 69  /* number: XENPROF_UNKNOWN if the time in I/O wait is */

#define XENPROF_CAUSE_IS_OFF_CPU(kind) ((kind) >= XENPROF_CAUSE_WAITING)
#define XENPROF_CAUSE_IS_QEMU(kind)                                                                \
	((kind) == XENPROF_CAUSE_QEMU || (kind) == XENPROF_CAUSE_QEMU_PORT ||                      \
	 (kind) >= XENPROF_CAUSE_QEMU_MEMORY)

/* A guest's physical address takes all of a cause but its top bit. */
static inline struct xenprof_cause xenprof_qemu_memory(uint64_t address)
{
	return (struct xenprof_cause){ .kind = XENPROF_CAUSE_QEMU_MEMORY | address >> 32,
		                       .number = address >> 16,
		                       .detail = address };
}

static inline uint64_t xenprof_qemu_address(const struct xenprof_cause *cause)
{
	return (uint64_t)(cause->kind - XENPROF_CAUSE_QEMU_MEMORY) << 32 |
	       (uint64_t)cause->number << 16 | cause->detail;
}

/* Each CPU samples its waits this many times less often than itself. */
#define XENPROF_SAMPLES_PER_WAIT 32

/*
 * Two more messages of agent.h. An agent that knows the first replies with an empty survey, and
 * only then is it asked about waits.
 */
#define XENPROF_MSG_SURVEY 16   /* from the coordinator: xenprof_survey_order */
#define XENPROF_MSG_SURVEYED 80 /* to it, unasked: xenprof_survey */

struct xenprof_survey_order {
	uint64_t time_ns;
	uint32_t effort; /* 1 at the default rate of sampling; 0 to stop */
	uint32_t reserved;
};
#define XENPROF_MAX_SURVEY_EFFORT 16

/* One look at the threads, at a random moment of the interval that it stands for. */
struct xenprof_survey {
	uint64_t from_ns, to_ns;
	uint64_t io_wait_ns; /* CPUs' time idle with I/O pending, since the last survey */
	uint32_t nr_blocked; /* threads in uninterruptible sleep */
	uint32_t nr_found;   /* those of them that were identified */
	uint32_t nr_answers; /* a random few of those, whose answers follow with the id below */
	uint32_t flags;
};
#define XENPROF_SURVEY_IO_WAIT 1 /* io_wait_ns is known */
#define XENPROF_SURVEY_ANSWER_ID (~(uint64_t)0)
#define XENPROF_MAX_SURVEY_ANSWERS 4
#define XENPROF_MIN_SURVEY_NS 100000000ULL /* divided by the effort */
#define XENPROF_MAX_SURVEY_NS 8000000000ULL

_Static_assert(sizeof(struct xenprof_survey) == 40, "xenprof_survey is ABI");

#endif

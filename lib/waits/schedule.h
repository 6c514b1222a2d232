// SPDX-License-Identifier: GPL-3.0-or-later
// What a recording holds of the schedule: who ran on each CPU, and who waited for one.
// docs/internals/waits.md explains it. Times are in microseconds, on the samples' clock.
#pragma once

#include "lib/util/base.h"

/** In place of a CPU or a vCPU, in a row that stands for several. */
#define XP_SEVERAL UINT16_MAX

#define XP_MAX_SPAN_ROWS (4 << 20) // stints, or waits

/** Who kept a vCPU from running. */
enum xp_thief_kind {
	XP_THIEF_UNKNOWN, // the schedule of that time was lost
	XP_THIEF_XEN,     // no vCPU had the CPU: Xen was waking it, or running tasklets
	XP_THIEF_DOMAIN,
	XP_THIEF_OWN, // another vCPU of the same domain
	XP_THIEF_CAP,
	XP_NR_THIEF_KINDS
};

/** One vCPU's unbroken time on a CPU. Between stints, the CPU was idle. */
struct xp_stint {
	uint64_t start_us;
	uint32_t length_us;
	uint32_t wait_us; // just before it; 0 if there was none, or if struct xp_wait tells of it
	uint32_t domain;  // 0 for a time of which nothing is known
	uint16_t vcpu, cpu;
};

/**
 * One thief's part in one wait, or in several of about one length. A wait is counted once, in the
 * row of the thief who had most of it. Its other thieves' rows have only a time.
 */
struct xp_wait {
	uint64_t from_us, to_us; // the time lies between these
	uint64_t stolen_us;
	uint64_t length_us; // of the whole wait that is counted, or of a random one of them
	uint32_t count;
	uint32_t domain;
	uint32_t thief; // a domain for XP_THIEF_DOMAIN and XP_THIEF_OWN, else 0
	uint32_t kind;  // enum xp_thief_kind
	uint16_t vcpu, cpu;
	uint32_t rest_us; // how long after to_us that wait ended
};

static inline uint64_t xp_wait_end_us(const struct xp_wait *wait)
{
	return wait->to_us + wait->rest_us;
}

typedef XP_ARRAY(struct xp_stint) xp_stint_array;
typedef XP_ARRAY(struct xp_wait) xp_wait_array;

/** The schedule comes in spans of about a second, each of which can be read alone. */
struct xp_schedule_span {
	uint64_t from_us, to_us;
	uint64_t switches, lost; // of CPUs from one vCPU to another; the second are among the first
	uint64_t has_stints;     // else only its waits were kept
};

/** Stints are in order of CPU and then of time, and lie within the span. */
struct xp_schedule {
	struct xp_schedule_span span;
	const struct xp_stint *stints;
	size_t nr_stints;
	const struct xp_wait *waits; // all but those that the stints tell of
	size_t nr_waits;
};

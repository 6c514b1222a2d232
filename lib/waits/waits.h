// SPDX-License-Identifier: GPL-3.0-or-later
// Waits added up: for each vCPU and thief, their time, their number and their lengths.
#pragma once

#include "lib/waits/schedule.h"
#include "lib/waits/stolen.h"

struct xp_wait_key {
	uint32_t domain, thief; // as in struct xp_wait
	uint16_t kind;
	uint16_t vcpu;
	uint32_t cpu; // XP_SEVERAL, unless CPUs are split
};

/** All zeros is empty. */
struct xp_wait_sum {
	double ns;
	uint64_t count;
	uint64_t longest_us, longest_from_us;
	uint32_t cpu;  // on which all of it was, or XP_SEVERAL
	bool is_dense; // lengths has a count for each bucket; else a bucket and a count in each
	               // item
	XP_ARRAY(uint64_t) lengths;
};

struct xp_wait_cell {
	struct xp_wait_key key;
	struct xp_wait_sum sum;
};

/** All zeros is empty, and says that waits are unknown. */
struct xp_waits {
	bool is_known; // they were recorded. If not, show them as unknown, and never as zero
	bool splits_cpus;
	XP_ARRAY(struct xp_wait_cell) cells;
	struct xp_intern keys;
	double switches, lost;
	uint64_t recorded_us, merged_us; // the time covered, and the part that has no stints

	bool keeps_stolen;
	struct xp_stolen stolen;

	// With keeps_rows, all that reaches into the window, uncut. Only counted waits are here.
	bool keeps_rows, has_too_many_rows;
	XP_ARRAY(struct xp_schedule_span) spans;
	xp_stint_array stints;
	xp_wait_array rows;
};

#define XP_MAX_KEPT_STINTS 10000000

/** Add the part of @schedule that lies between two times. */
void xp_waits_add(struct xp_waits *waits, const struct xp_schedule *schedule, uint64_t from_us,
                  uint64_t to_us);
/** Add @part, whose domain d is @domain_map[d] here, and whose clock is @shift_us behind. */
void xp_waits_join(struct xp_waits *waits, const struct xp_waits *part, const uint32_t *domain_map,
                   int64_t shift_us);
void xp_waits_clear(struct xp_waits *waits);

void xp_wait_sum_add(struct xp_wait_sum *sum, const struct xp_wait_sum *part);
/** The length that @fraction of the waits do not exceed, within 2%. NAN if there are none. */
double xp_wait_quantile_us(const struct xp_wait_sum *sum, double fraction);
void xp_wait_sum_clear(struct xp_wait_sum *sum);

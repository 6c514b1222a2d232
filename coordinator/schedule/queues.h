// SPDX-License-Identifier: GPL-3.0-or-later
// Each CPU's stints, queued so that all can be taken in order of time.
#pragma once

#include "lib/util/base.h"

#include "abi/stint.h"

struct xp_stint_queue {
	XP_ARRAY(struct xenprof_stint) stints;
	size_t next;
};

struct xp_queue_head {
	uint64_t start_ns;
	uint32_t cpu;
};

/** All zeros is empty. */
struct xp_stint_queues {
	XP_ARRAY(struct xp_stint_queue) by_cpu;
	XP_ARRAY(struct xp_queue_head) heap;
	uint64_t latest_ns; // of any start so far
};

void xp_queues_add(struct xp_stint_queues *queues, uint32_t cpu, const struct xenprof_stint *stints,
                   size_t count);
/** When the last stint starts, in the queue that ends first. UINT64_MAX if all are empty. */
uint64_t xp_queues_earliest_end(const struct xp_stint_queues *queues);
void xp_queues_clear(struct xp_stint_queues *queues);

/** Takes a run of one CPU's stints. It must add none. */
typedef void xp_run_fn(void *context, uint32_t cpu, const struct xenprof_stint *first,
                       const struct xenprof_stint *end);
/** Hand over all that start before @limit_ns, in order. */
void xp_queues_take(struct xp_stint_queues *queues, uint64_t limit_ns, xp_run_fn *take,
                    void *context);

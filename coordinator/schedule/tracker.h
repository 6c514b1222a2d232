// SPDX-License-Identifier: GPL-3.0-or-later
// Turning the sampler's stints into a schedule, with each vCPU's waits. Nothing here needs Xen.
#pragma once

#include "coordinator/sources/source.h"
#include "lib/waits/schedule.h"

struct xp_tracker;

struct xp_tracker_hooks {
	/** The id of the instance that has @domid. Asked once a span. */
	uint32_t (*domain_id)(void *context, uint16_t domid);
	/** Whether a cap limits it, or else @was_capped if it is gone. At most once a span. */
	bool (*is_capped)(void *context, uint16_t domid, bool was_capped);
	void *context;
};

/** The schedule starts at @time_ns, when @states were read. */
struct xp_tracker *xp_tracker_new(const struct xp_tracker_hooks *hooks, const xp_runstates *states,
                                  uint64_t time_ns);
void xp_tracker_drop(struct xp_tracker **tracker);

/** Queue a CPU's next stints. Its context is the tracker. */
xp_stints_fn xp_tracker_queue;
/** Work through those that no CPU's later news can come before. This bounds the queues. */
void xp_tracker_advance(struct xp_tracker *tracker);

/**
 * End a span a little before @time_ns, when @states were read. Every CPU must have been drained
 * since. The last span ends when the CPUs stopped, and so do its open waits. False if it is too
 * soon for a span. *@out, which does not count lost stints, is valid until the next call.
 */
bool xp_tracker_end_span(struct xp_tracker *tracker, const xp_runstates *states, uint64_t time_ns,
                         bool is_last, struct xp_schedule *out);

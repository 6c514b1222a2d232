// SPDX-License-Identifier: GPL-3.0-or-later
// Turning perf's samples into ours.
#pragma once

#include "coordinator/sources/source.h"
#include "lib/perf/ring.h"

/** A sample, and room for the largest capture. */
struct xp_perf_sample {
	struct xenprof_sample sample;
	struct xenprof_capture capture;
	uint64_t segments[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

/** Have @event's samples hold what xp_perf_sample_parse() needs. @stack_bytes is 0 for no callers.
 */
void xp_perf_sample_request(struct perf_event_attr *event, uint32_t stack_bytes);
/** @record is a sample of @event. This leaves the event's index and the vCPU 0. False if it is cut
 * short. */
bool xp_perf_sample_parse(const struct perf_event_attr *event,
                          const struct perf_event_header *record, struct xp_perf_sample *out);

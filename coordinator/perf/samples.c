// SPDX-License-Identifier: GPL-3.0-or-later
// Turning perf's samples into ours. perf_event_open(2) gives their layout.
#include "coordinator/perf/samples.h"

#include <string.h>

#include "coordinator/perf/refusal.h"
#include "lib/arch/perf_regs.h"
#include "lib/arch/registry.h"

#define USUAL_MAX_CALLERS 127

struct cursor {
	const uint64_t *at, *end;
};

void xp_perf_sample_request(struct perf_event_attr *event, uint32_t stack_bytes)
{
	event->sample_type = PERF_SAMPLE_IP;
	if (!stack_bytes)
		return;
	event->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	event->sample_regs_user = xp_host_arch->perf_regs_mask;
	event->sample_stack_user = stack_bytes;
	if (event->exclude_kernel)
		return;
	const long most = xp_kernel_setting("perf_event_max_stack", USUAL_MAX_CALLERS);

	event->sample_type |= PERF_SAMPLE_CALLCHAIN;
	event->exclude_callchain_user = 1;
	event->sample_max_stack = XP_MIN(most, USUAL_MAX_CALLERS);
	// Linux follows only frame pointers, and so misses the caller of a leaf that has no frame.
	event->sample_regs_intr = xp_host_arch->perf_link_mask;
	event->sample_type |= event->sample_regs_intr ? PERF_SAMPLE_REGS_INTR : 0;
}

/** NULL if there are not so many. */
static const uint64_t *take_words(struct cursor *cursor, uint64_t count)
{
	if (count > (uint64_t)(cursor->end - cursor->at))
		return NULL;
	cursor->at += count;
	return cursor->at - count;
}

static bool take_chain(struct cursor *cursor, const struct perf_event_attr *event,
                       struct xp_perf_sample *out)
{
	struct xenprof_segment *segment = &out->capture.segments[XENPROF_SEGMENT_KERNEL];
	const uint64_t *count = take_words(cursor, 1);
	const uint64_t *chain = count ? take_words(cursor, *count) : NULL;
	size_t depth = 0;

	if (!chain)
		return false;
	for (size_t i = 0; out->sample.layer == XENPROF_LAYER_KERNEL && i < *count; i++)
		if (chain[i] < (uint64_t)PERF_CONTEXT_MAX)
			out->segments[depth++] = chain[i];
	segment->size = depth * sizeof(uint64_t);
	segment->flags = depth && depth >= event->sample_max_stack ? XENPROF_SEGMENT_LIMITED : 0;
	return true;
}

static bool take_user_state(struct cursor *cursor, struct xp_perf_sample *out)
{
	struct xenprof_capture *capture = &out->capture;
	const uint64_t *abi = take_words(cursor, 1);

	// A kernel thread has no user registers.
	if (!abi || *abi == PERF_SAMPLE_REGS_ABI_NONE)
		return abi && take_words(cursor, 1); // the size of no stack
	const uint64_t *values =
		take_words(cursor, __builtin_popcountll(xp_host_arch->perf_regs_mask));
	const uint64_t *room = values ? take_words(cursor, 1) : NULL;

	if (!room)
		return false;
	xp_regs_from_perf(xp_host_arch, values, capture->regs);
	if (!*room)
		return true;
	const uint64_t *stack = take_words(cursor, *room / sizeof(uint64_t));
	const uint64_t *copied = stack ? take_words(cursor, 1) : NULL;

	if (!copied || *copied > *room)
		return false;
	const uint32_t size = *copied / sizeof(uint64_t) * sizeof(uint64_t);

	capture->segments[XENPROF_SEGMENT_USER] = (struct xenprof_segment){
		.address = capture->regs[XENPROF_REG_SP],
		.size = size,
		.flags = *copied == *room ? XENPROF_SEGMENT_LIMITED : 0,
	};
	memcpy((char *)out->segments + capture->segments[XENPROF_SEGMENT_KERNEL].size, stack, size);
	return true;
}

bool xp_perf_sample_parse(const struct perf_event_attr *event,
                          const struct perf_event_header *record, struct xp_perf_sample *out)
{
	struct cursor cursor = { .at = (const void *)(record + 1),
		                 .end = (const uint64_t *)record +
		                        record->size / sizeof(uint64_t) };
	const uint64_t *ip =
		take_words(&cursor, 1 + sizeof(struct xp_perf_stamp) / sizeof(uint64_t));
	const unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	const bool in_user = mode == PERF_RECORD_MISC_USER;
	struct xenprof_capture *capture = &out->capture;
	struct xenprof_segment *chain = &capture->segments[XENPROF_SEGMENT_KERNEL];

	if (!ip)
		return false;
	const struct xp_perf_stamp *stamp = (const void *)(ip + 1);

	out->sample = (struct xenprof_sample){
		.time_ns = stamp->time,
		// The address of a KVM guest's code would get the name of whatever we have there.
		.ip = in_user || mode == PERF_RECORD_MISC_KERNEL ? *ip : 0,
		.layer = in_user ? XENPROF_LAYER_USER : XENPROF_LAYER_KERNEL,
		.weight = 1,
		.capture = 1,
	};
	*capture = (struct xenprof_capture){
		.id = 1,
		.flags = XENPROF_CAPTURE_CONTEXT |
		         (in_user ? XENPROF_CAPTURE_USER_MODE : XENPROF_CAPTURE_CHAIN),
		.context = { .pid = stamp->pid, .tid = stamp->tid },
	};
	if (event->sample_type & PERF_SAMPLE_CALLCHAIN && !take_chain(&cursor, event, out))
		return false;
	if (!in_user && (!chain->size || !out->sample.ip)) {
		out->segments[0] = out->sample.ip;
		*chain = (struct xenprof_segment){ .size = sizeof(uint64_t) };
	}
	if (event->sample_type & PERF_SAMPLE_REGS_USER && !take_user_state(&cursor, out))
		return false;
	const uint64_t *link = event->sample_regs_intr && !in_user ? take_words(&cursor, 2) : NULL;

	// Its first word is the ABI. A signature is in bits that are otherwise all set.
	if (link && out->sample.ip)
		chain->address = link[1] | ~xp_host_arch->code_address_mask();
	if (in_user && !capture->regs[XENPROF_REG_IP])
		capture->regs[XENPROF_REG_IP] = *ip;
	capture->size =
		sizeof(*capture) + chain->size + capture->segments[XENPROF_SEGMENT_USER].size;
	return true;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Which guest a thread of the toolstack is building, saving or destroying, by its hypercalls.
#include "coordinator/bills/toolstack.h"

#include <xenctrl.h>

// A later process may get the same pid.
#define FORGET_NS (5 * XP_NS_PER_S)

uint16_t xp_toolstack_target(const struct xenprof_sample *sample)
{
	if (sample->cause.number != __HYPERVISOR_domctl)
		return sample->target;
	switch (sample->cause.detail) {
	case XEN_DOMCTL_destroydomain:
	case XEN_DOMCTL_max_vcpus:
	case XEN_DOMCTL_shadow_op:
	case XEN_DOMCTL_getpageframeinfo3:
	case XEN_DOMCTL_setvcpucontext:
	case XEN_DOMCTL_gethvmcontext:
	case XEN_DOMCTL_sethvmcontext:
	case XEN_DOMCTL_memory_mapping:
	case XEN_DOMCTL_assign_device:
		return sample->target;
	default:
		return 0;
	}
}

uint16_t xp_toolstack_follow(struct xp_toolstack *toolstack, uint64_t id,
                             const struct xenprof_sample *sample)
{
	const uint16_t target = xp_toolstack_target(sample);
	struct xp_toolstack_thread *thread = toolstack->threads, *oldest = thread;
	const struct xp_toolstack_thread *end = thread + XP_COUNT(toolstack->threads);

	for (; thread < end && thread->id != id; thread++)
		if (thread->seen_ns < oldest->seen_ns)
			oldest = thread;
	if (target)
		*(thread < end ? thread : oldest) = (struct xp_toolstack_thread){
			.id = id, .seen_ns = sample->time_ns, .target = target
		};
	if (target || thread == end || sample->time_ns > thread->seen_ns + FORGET_NS)
		return target;
	thread->seen_ns = XP_MAX(thread->seen_ns, sample->time_ns);
	return thread->target;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// From the kernel's frames to the user's, where the thread has any that can be trusted.
#include "lib/process/join.h"

#include <string.h>

#define ALL_REGISTERS ((1U << XENPROF_NR_REGS) - 1)

static void add_user_stack(const struct xp_user_context *user,
                           const struct xenprof_capture *capture, const uint64_t *regs,
                           uint32_t known, bool has_memory, struct xp_description *out)
{
	const struct xenprof_segment *segments = capture->segments;
	const struct xenprof_segment *segment = &segments[XENPROF_SEGMENT_USER];
	struct xp_cfi_cursor cursor = {
		.known = known,
		.stack_address = segment->address,
		.stack_size = has_memory ? segment->size : 0,
		.stack = (const uint8_t *)(capture + 1) + segments[XENPROF_SEGMENT_KERNEL].size +
		         segments[XENPROF_SEGMENT_INTERRUPTED].size,
	};

	memcpy(cursor.regs, regs, sizeof(cursor.regs));
	xp_user_stack(user, &cursor, out);
	if (out->end == XENPROF_END_SIZE_LIMIT && !(segment->flags & XENPROF_SEGMENT_LIMITED))
		out->end = XENPROF_END_UNREADABLE;
	if (!has_memory && out->end != XENPROF_END_COMPLETE)
		out->end = XENPROF_END_NOT_CAPTURED;
}

static void add_kernel_stack(const struct xp_join *join, const struct xenprof_capture *capture,
                             struct xp_description *out)
{
	const uint32_t needed = 1U << XENPROF_REG_IP | 1U << XENPROF_REG_SP;
	struct xp_user_regs entry = { 0 };
	const unsigned int phases = join->frames->unwind(join->kernel, capture, &entry, out);
	const uint32_t depth = out->depth;

	if (out->end != XENPROF_END_NO_USER)
		return;
	// In an exec, the saved user registers are still the old program's.
	if (join->is_kernel_thread || phases & XP_IN_EXEC) {
		out->end = XENPROF_END_COMPLETE;
		return;
	}
	if ((entry.known & needed) == needed && join->knows_thread)
		add_user_stack(&join->user, capture, entry.regs, entry.known,
		               join->has_user_memory && !(phases & XP_IN_SWITCH), out);
	if (out->end != XENPROF_END_COMPLETE && out->depth <= depth + 1 && phases & XP_IN_EXIT) {
		out->depth = depth;
		out->end = XENPROF_END_COMPLETE;
	}
}

void xp_join_frames(const struct xp_join *join, const struct xenprof_question *question,
                    const struct xenprof_capture *capture, struct xp_description *out)
{
	const bool unwinds = join->stacks && capture;

	out->depth = 0;
	out->end = join->stacks ? XENPROF_END_NOT_CAPTURED : XENPROF_END_NO_STACK;
	if (unwinds && capture->flags & XENPROF_CAPTURE_USER_MODE)
		add_user_stack(&join->user, capture, capture->regs, ALL_REGISTERS, true, out);
	else if (unwinds)
		add_kernel_stack(join, capture, out);
	else if (question->layer == XENPROF_LAYER_USER)
		xp_user_leaf(&join->user, question->ip, out);
	else if (question->layer == XENPROF_LAYER_KERNEL)
		out->frames[out->depth++] = join->frames->locate(join->kernel, question->ip);
}

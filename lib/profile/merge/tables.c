// SPDX-License-Identifier: GPL-3.0-or-later
// Copying definitions from one recording to another.
#include "lib/profile/merge/tables.h"

struct xp_table_copy xp_table_copy_begin(const struct xp_recording *from, struct xp_recording *to)
{
	return (struct xp_table_copy){
		.from = from,
		.to = to,
		.strings = xp_alloc(from->strings.count + 1, sizeof(uint32_t)),
		.frames = xp_alloc(from->frames.count + 1, sizeof(uint32_t)),
		.stacks = xp_alloc(from->stacks.count + 1, sizeof(uint32_t)),
		.threads = xp_alloc(from->threads.count + 1, sizeof(uint32_t)),
	};
}

void xp_table_copy_end(struct xp_table_copy *copy)
{
	free(copy->strings);
	free(copy->frames);
	free(copy->stacks);
	free(copy->threads);
}

static uint32_t copy_string(struct xp_table_copy *copy, uint32_t id)
{
	if (id && !copy->strings[id])
		copy->strings[id] = xp_recording_add_string(copy->to, xp_string_at(copy->from, id));
	return copy->strings[id];
}

static uint32_t copy_frame(struct xp_table_copy *copy, uint32_t id)
{
	if (copy->frames[id])
		return copy->frames[id];
	struct xp_frame frame = *xp_frame_at(copy->from, id);

	frame.image = copy_string(copy, frame.image);
	frame.build_id = copy_string(copy, frame.build_id);
	frame.symbol = copy_string(copy, frame.symbol);
	return copy->frames[id] = xp_intern(&copy->to->frames, &frame);
}

uint32_t xp_copy_stack(struct xp_table_copy *copy, uint32_t id)
{
	uint32_t pending[XP_MAX_STACK_DEPTH];
	size_t count = 0;

	for (; id && !copy->stacks[id]; id = xp_stack_at(copy->from, id)->callers)
		pending[count++] = id;
	uint32_t copied = copy->stacks[id];

	while (count--) {
		const struct xp_stack stack = {
			.callers = copied,
			.frame = copy_frame(copy, xp_stack_at(copy->from, pending[count])->frame),
		};

		copied = copy->stacks[pending[count]] = xp_intern(&copy->to->stacks, &stack);
	}
	return copied;
}

uint32_t xp_copy_thread(struct xp_table_copy *copy, uint32_t id)
{
	if (!id || copy->threads[id])
		return copy->threads[id];
	struct xp_thread thread = *xp_thread_at(copy->from, id);

	thread.process_name = copy_string(copy, thread.process_name);
	thread.thread_name = copy_string(copy, thread.thread_name);
	thread.cgroup = copy_string(copy, thread.cgroup);
	return copy->threads[id] = xp_intern(&copy->to->threads, &thread);
}

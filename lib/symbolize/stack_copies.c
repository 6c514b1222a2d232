// SPDX-License-Identifier: GPL-3.0-or-later
// Each frame and stack is copied once, and only if it changes.
#include "lib/symbolize/stack_copies.h"

struct copy {
	uint32_t id, round;
};

struct xp_stack_copies {
	struct xp_recording *recording;
	xp_frame_namer *name;
	void *context;
	uint32_t round; // copies of another are void
	struct copy *frames, *stacks;
	XP_ARRAY(uint32_t) pending;
};

struct xp_stack_copies *xp_stack_copies_new(struct xp_recording *recording, xp_frame_namer *name,
                                            void *context)
{
	struct xp_stack_copies *copies = xp_alloc(1, sizeof(*copies));

	*copies = (struct xp_stack_copies){
		.recording = recording,
		.name = name,
		.context = context,
		.round = 1,
		.frames = xp_alloc(recording->frames.count + 1, sizeof(struct copy)),
		.stacks = xp_alloc(recording->stacks.count + 1, sizeof(struct copy)),
	};
	return copies;
}

void xp_stack_copies_drop(struct xp_stack_copies **copies)
{
	if (!*copies)
		return;
	free((*copies)->frames);
	free((*copies)->stacks);
	free((*copies)->pending.items);
	free(XP_TAKE(*copies));
}

void xp_stack_copies_forget(struct xp_stack_copies *copies)
{
	copies->round++;
}

static uint32_t copy_frame(struct xp_stack_copies *copies, uint32_t id)
{
	struct xp_frame frame = *xp_frame_at(copies->recording, id);
	struct copy *copy = &copies->frames[id];

	if (copy->round != copies->round) {
		*copy = (struct copy){ .id = id, .round = copies->round };
		if (copies->name(copies->context, &frame))
			copy->id = xp_append_rows(&copies->recording->frames, &frame, 1);
	}
	return copy->id;
}

uint32_t xp_stack_copy(struct xp_stack_copies *copies, uint32_t stack)
{
	struct xp_recording *recording = copies->recording;

	for (uint32_t id = stack; id && copies->stacks[id].round != copies->round;
	     id = xp_stack_at(recording, id)->callers)
		XP_PUSH(&copies->pending, id);
	while (copies->pending.count) {
		const uint32_t id = copies->pending.items[--copies->pending.count];
		const struct xp_stack old = *xp_stack_at(recording, id);
		const struct xp_stack copy = { .callers = copies->stacks[old.callers].id,
			                       .frame = copy_frame(copies, old.frame) };

		copies->stacks[id] = (struct copy){
			.id = memcmp(&old, &copy, sizeof(old))
			              ? xp_append_rows(&recording->stacks, &copy, 1)
			              : id,
			.round = copies->round,
		};
	}
	return copies->stacks[stack].id;
}

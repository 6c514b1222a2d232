// SPDX-License-Identifier: GPL-3.0-or-later
// Turning a sample's frame references into an answer.
#include "lib/process/frame_ref.h"

uint64_t xp_new_image_id(void)
{
	static uint64_t next = XP_IMAGE_ID_FIRST_FREE;

	return next++;
}

static uint32_t define_frame(struct xp_answerer *answerer, const struct xp_frame_ref *ref)
{
	uint32_t none = 0;
	uint32_t *frame = ref->image_id == XP_IMAGE_ID_NONE
	                          ? &none
	                          : xp_answer_cached_frame(answerer, ref->image_id, ref->address);

	if (!*frame) {
		const struct xp_named_frame named = xp_frame_ref_name(ref);

		*frame = xp_answer_frame(answerer, &named);
	}
	return *frame;
}

void xp_description_answer(const struct xp_description *sample, uint64_t id,
                           struct xp_answerer *answerer)
{
	struct xenprof_answer head = { .id = id, .end = sample->end, .serves = sample->serves };
	uint32_t frames[XENPROF_MAX_FRAMES];

	xp_answer_begin(answerer);
	if (sample->has_thread)
		head.thread =
			xp_answer_thread(answerer, &(struct xp_named_thread){
							   .pid = sample->pid,
							   .tid = sample->tid,
							   .process_name = sample->process_name,
							   .thread_name = sample->thread_name,
							   .cgroup = sample->cgroup,
						   });
	for (uint32_t i = 0; i < sample->depth; i++)
		frames[i] = define_frame(answerer, &sample->frames[i]);
	xp_answer_send(answerer, &head, frames, sample->depth);
}

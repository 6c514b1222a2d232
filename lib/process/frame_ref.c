// SPDX-License-Identifier: GPL-3.0-or-later
// Turning a sample's frame references into an answer.
#include "lib/process/frame_ref.h"

uint64_t xp_new_image_id(void)
{
	static uint64_t next = XP_IMAGE_ID_FIRST_FREE;

	return next++;
}

static __attribute__((noinline)) uint32_t define_frame(struct xp_answerer *answerer,
                                                       const struct xp_frame_ref *ref)
{
	const struct xp_named_frame named = xp_frame_ref_name(ref);
	const uint32_t frame = xp_answer_frame(answerer, &named);

	if (ref->image_id != XP_IMAGE_ID_NONE)
		*xp_answer_cached_frame(answerer, ref->image_id, ref->address) = frame;
	return frame;
}

static void define_frames(struct xp_answerer *answerer, const struct xp_description *sample,
                          uint32_t *restrict out)
{
	const struct xp_frame_cache cache = xp_answer_frame_cache(answerer);

	for (const struct xp_frame_ref *ref = sample->frames, *end = ref + sample->depth; ref < end;
	     ref++) {
		const struct xp_cached_frame *slot =
			xp_frame_cache_slot(&cache, ref->image_id, ref->address);
		const bool is_known = slot->address == ref->address &&
		                      slot->image_id == ref->image_id && slot->frame;

		*out++ = is_known ? slot->frame : define_frame(answerer, ref);
	}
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
	define_frames(answerer, sample, frames);
	xp_answer_send(answerer, &head, frames, sample->depth);
}

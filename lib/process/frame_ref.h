// SPDX-License-Identifier: GPL-3.0-or-later
// A frame that has been located but not yet named, since most names are cached.
#pragma once

#include "lib/protocol/answer.h"

// Each binary and each set of modules has an id too, from xp_new_image_id().
enum {
	XP_IMAGE_ID_NONE, // the name may change, and so is not cached
	XP_IMAGE_ID_KERNEL,
	XP_IMAGE_ID_FIRST_FREE
};

struct xp_frame_ref {
	uint64_t image_id; // with the address, it is the key to the name
	uint64_t address;
	/** Fill in all but the address. The strings last until the next call. */
	void (*name)(const struct xp_frame_ref *ref, struct xp_named_frame *out);
	void *owner;
};

/** All that a namer finds out about a sample. It is valid until the next one. */
struct xp_description {
	bool has_thread;
	uint32_t pid, tid;
	const char *process_name, *thread_name; // or NULL
	const char *cgroup; // its path in the unified hierarchy, "/" for the root; NULL if unknown
	uint16_t end, serves;
	uint32_t depth;
	struct xp_frame_ref frames[XENPROF_MAX_FRAMES]; // innermost first
};

static inline struct xp_named_frame xp_frame_ref_name(const struct xp_frame_ref *ref)
{
	struct xp_named_frame frame = { .address = ref->address };

	ref->name(ref, &frame);
	return frame;
}

/** An id that no other image in this program has had. */
uint64_t xp_new_image_id(void);

/** Queue the answer to question @id. Only the frames that are new to @answerer are named. */
void xp_description_answer(const struct xp_description *sample, uint64_t id,
                           struct xp_answerer *answerer);

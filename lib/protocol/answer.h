// SPDX-License-Identifier: GPL-3.0-or-later
// The answering side of abi/agent.h: defines each string, frame and thread once, on a wire.
#pragma once

#include "lib/protocol/wire.h"
#include "lib/util/hash.h"

struct xp_answerer;

/** A frame, with its strings as text. Each may be NULL. */
struct xp_named_frame {
	uint64_t address;
	const char *image, *build_id, *symbol;
	uint32_t offset;
	uint32_t layer;
};

/** A thread, likewise. */
struct xp_named_thread {
	uint32_t pid, tid;
	const char *process_name, *thread_name, *cgroup;
};

/** The capture after the question in @message, or NULL unless it is there with all its segments. */
const struct xenprof_capture *xp_capture_of(const struct xp_message *message);

/** Messages are queued on @wire, which must outlive the answerer. */
struct xp_answerer *xp_answerer_new(struct xp_wire *wire);
void xp_answerer_drop(struct xp_answerer **answerer);

/** Call this before defining what each answer needs. Near a limit it invalidates earlier ids. */
void xp_answer_begin(struct xp_answerer *answerer);
/** Each returns an id, defining it if it is new. Strings are cut to the limit. */
uint32_t xp_answer_frame(struct xp_answerer *answerer, const struct xp_named_frame *frame);
uint32_t xp_answer_thread(struct xp_answerer *answerer, const struct xp_named_thread *thread);
/** Queue @answer with @count frames, innermost first, at most XENPROF_MAX_FRAMES. */
void xp_answer_send(struct xp_answerer *answerer, const struct xenprof_answer *answer,
                    const uint32_t *frames, size_t count);

/** Frames' ids, by the caller's own ids for images. FORGET empties it. */
struct xp_frame_cache {
	struct xp_cached_frame {
		uint64_t address;
		uint32_t image_id, frame;
	} * slots;
	int bits; // it grows with the frames
};

/**
 * The cache's entry for the frame at @address in the image that the caller knows as @image_id. It
 * holds 0 if the caller is to fill it in, and is valid until the next call.
 */
uint32_t *xp_answer_cached_frame(struct xp_answerer *answerer, uint64_t image_id, uint64_t address);
/** For a caller with many frames, to tell which are known. It lasts until xp_answer_begin(). */
struct xp_frame_cache xp_answer_frame_cache(const struct xp_answerer *answerer);

/** The slot that holds this frame, or else is to. */
static inline struct xp_cached_frame *xp_frame_cache_slot(const struct xp_frame_cache *cache,
                                                          uint64_t image_id, uint64_t address)
{
	return &cache->slots[xp_hash_address(address ^ image_id << 24, cache->bits)];
}

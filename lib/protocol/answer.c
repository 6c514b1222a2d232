// SPDX-License-Identifier: GPL-3.0-or-later
// The answering side of abi/agent.h.
#include "lib/protocol/answer.h"

#include <string.h>

#include "lib/util/intern.h"

#define MIN_CACHE_BITS 10
#define MAX_CACHE_BITS 16
#define SLOTS_PER_FRAME 4
// What one answer may define. Should its strings be longer still, they go unnamed.
#define SPARE_DEFINITIONS (3 * XENPROF_MAX_FRAMES + 3)
#define SPARE_STRING_BYTES (XENPROF_MAX_ALL_STRING_BYTES / 4)

struct xp_answerer {
	struct xp_wire *wire;
	struct xp_intern strings, frames, threads;
	// The last of each, or 0. The next is mostly the same.
	uint32_t last_thread, last_image, last_build_id;
	struct xp_frame_cache cache;
};

const struct xenprof_capture *xp_capture_of(const struct xp_message *message)
{
	uint64_t needed = sizeof(struct xenprof_question) + sizeof(struct xenprof_capture);

	if (message->size < needed)
		return NULL;
	const struct xenprof_capture *capture =
		(const void *)((const struct xenprof_question *)message->body + 1);

	for (size_t i = 0; i < XENPROF_NR_SEGMENTS; i++) {
		if (capture->segments[i].size % 8)
			return NULL;
		needed += capture->segments[i].size;
	}
	return needed <= message->size ? capture : NULL;
}

static struct xp_frame_cache new_cache(int bits)
{
	return (struct xp_frame_cache){ .slots =
		                                xp_alloc(1 << bits, sizeof(struct xp_cached_frame)),
		                        .bits = bits };
}

static __attribute__((noinline)) void grow_cache(struct xp_frame_cache *cache)
{
	XP_AUTO_FREE struct xp_cached_frame *old = cache->slots;
	const size_t count = 1 << cache->bits;

	*cache = new_cache(cache->bits + 2);
	for (size_t i = 0; i < count; i++)
		if (old[i].frame)
			*xp_frame_cache_slot(cache, old[i].image_id, old[i].address) = old[i];
}

struct xp_answerer *xp_answerer_new(struct xp_wire *wire)
{
	struct xp_answerer *answerer = xp_alloc(1, sizeof(*answerer));

	answerer->wire = wire;
	answerer->cache = new_cache(MIN_CACHE_BITS);
	answerer->frames.key_size = sizeof(struct xenprof_frame);
	answerer->threads.key_size = sizeof(struct xenprof_thread);
	return answerer;
}

static void clear_definitions(struct xp_answerer *answerer)
{
	xp_intern_clear(&answerer->strings);
	xp_intern_clear(&answerer->frames);
	xp_intern_clear(&answerer->threads);
	answerer->last_thread = answerer->last_image = answerer->last_build_id = 0;
}

void xp_answerer_drop(struct xp_answerer **answerer)
{
	if (!*answerer)
		return;
	clear_definitions(*answerer);
	free((*answerer)->cache.slots);
	free(XP_TAKE(*answerer));
}

void xp_answer_begin(struct xp_answerer *answerer)
{
	const uint32_t most = XENPROF_MAX_DEFINITIONS - SPARE_DEFINITIONS;

	if (answerer->frames.count * SLOTS_PER_FRAME > 1U << answerer->cache.bits &&
	    answerer->cache.bits < MAX_CACHE_BITS)
		grow_cache(&answerer->cache);
	if (answerer->strings.count < most && answerer->frames.count < most &&
	    answerer->threads.count < most &&
	    answerer->strings.bytes.count < XENPROF_MAX_ALL_STRING_BYTES - SPARE_STRING_BYTES)
		return;
	clear_definitions(answerer);
	memset(answerer->cache.slots, 0, sizeof(struct xp_cached_frame) << answerer->cache.bits);
	xp_wire_put(answerer->wire, XENPROF_MSG_FORGET, NULL, 0, NULL, 0);
}

static uint32_t define_string(struct xp_answerer *answerer, const char *string)
{
	const size_t length = string ? strnlen(string, XENPROF_MAX_STRING_BYTES) : 0;
	const uint32_t known = answerer->strings.count;

	if (!length || answerer->strings.bytes.count + length >= XENPROF_MAX_ALL_STRING_BYTES)
		return 0;
	const uint32_t id = xp_intern_string(&answerer->strings, string, length);

	if (id > known)
		xp_wire_put(answerer->wire, XENPROF_MSG_STRING, string, length, NULL, 0);
	return id;
}

static uint32_t define(struct xp_answerer *answerer, struct xp_intern *set, uint32_t type,
                       const void *key)
{
	const uint32_t known = set->count, id = xp_intern(set, key);

	if (id > known)
		xp_wire_put(answerer->wire, type, key, set->key_size, NULL, 0);
	return id;
}

static inline bool is_string(const struct xp_answerer *answerer, uint32_t id, const char *text)
{
	return id ? text && !strcmp(xp_intern_key(&answerer->strings, id), text) : !text;
}

static inline uint32_t define_again(struct xp_answerer *answerer, const char *string,
                                    uint32_t *last)
{
	if (!is_string(answerer, *last, string))
		*last = define_string(answerer, string);
	return *last;
}

uint32_t xp_answer_frame(struct xp_answerer *answerer, const struct xp_named_frame *frame)
{
	const struct xenprof_frame key = {
		.address = frame->address,
		.image = define_again(answerer, frame->image, &answerer->last_image),
		.build_id = define_again(answerer, frame->build_id, &answerer->last_build_id),
		.symbol = define_string(answerer, frame->symbol),
		.offset = frame->offset,
		.layer = frame->layer,
	};

	return define(answerer, &answerer->frames, XENPROF_MSG_FRAME, &key);
}

uint32_t xp_answer_thread(struct xp_answerer *answerer, const struct xp_named_thread *thread)
{
	const struct xenprof_thread last =
		answerer->last_thread ? *(const struct xenprof_thread *)xp_intern_key(
						&answerer->threads, answerer->last_thread)
				      : (struct xenprof_thread){ 0 };
	struct xenprof_thread key = last;

	key.pid = thread->pid;
	key.tid = thread->tid;
	define_again(answerer, thread->process_name, &key.process_name);
	define_again(answerer, thread->thread_name, &key.thread_name);
	define_again(answerer, thread->cgroup, &key.cgroup);
	// Samples in a row are mostly of one thread.
	if (answerer->last_thread && !memcmp(&key, &last, sizeof(key)))
		return answerer->last_thread;
	return answerer->last_thread =
	               define(answerer, &answerer->threads, XENPROF_MSG_THREAD, &key);
}

void xp_answer_send(struct xp_answerer *answerer, const struct xenprof_answer *answer,
                    const uint32_t *frames, size_t count)
{
	xp_wire_put(answerer->wire, XENPROF_MSG_ANSWER, answer, sizeof(*answer), frames,
	            count * sizeof(*frames));
}

uint32_t *xp_answer_cached_frame(struct xp_answerer *answerer, uint64_t image_id, uint64_t address)
{
	struct xp_cached_frame *slot = xp_frame_cache_slot(&answerer->cache, image_id, address);

	if (slot->image_id != image_id || slot->address != address)
		*slot = (struct xp_cached_frame){ .address = address, .image_id = image_id };
	return &slot->frame;
}

struct xp_frame_cache xp_answer_frame_cache(const struct xp_answerer *answerer)
{
	return answerer->cache;
}

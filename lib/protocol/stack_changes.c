// SPDX-License-Identifier: GPL-3.0-or-later
// Both ends hold the same windows, so any window is right for any stack. The choice only saves
// bytes.
#include "lib/protocol/stack_changes.h"

#include <string.h>

#define MIN_BLOCKS 8 // of a stack that is worth comparing
#define CAPTURE_AT sizeof(struct xenprof_question)

typedef uint64_t __attribute__((vector_size(16), aligned(8), may_alias)) word_pair;

struct __attribute__((may_alias)) block {
	word_pair pairs[XENPROF_BLOCK_BYTES / sizeof(word_pair)];
};

struct xp_stack_windows {
	uint64_t stack_ends[XENPROF_NR_WINDOWS];
	uint32_t next; // for a stack that has none
	struct block blocks[XENPROF_NR_WINDOWS][XENPROF_WINDOW_BLOCKS];
	uint64_t sample[(CAPTURE_AT + XENPROF_MAX_CAPTURE_BYTES) / sizeof(uint64_t)];
};

struct xp_stack_windows *xp_stack_windows_new(void)
{
	return xp_alloc(1, sizeof(struct xp_stack_windows));
}

static uint32_t choose_window(struct xp_stack_windows *windows, uint64_t stack_end)
{
	for (uint32_t i = 0; i < XENPROF_NR_WINDOWS; i++)
		if (windows->stack_ends[i] == stack_end)
			return i;
	windows->next = (windows->next + 1) % XENPROF_NR_WINDOWS;
	windows->stack_ends[windows->next] = stack_end;
	return windows->next;
}

/** The last @count of @window's. */
static struct block *blocks_of(struct xp_stack_windows *windows, uint32_t window, size_t count)
{
	return windows->blocks[window] + XENPROF_WINDOW_BLOCKS - count;
}

static bool differ(const struct block *a, const struct block *b)
{
	word_pair any = { 0 };

#pragma GCC unroll 8
	for (size_t i = 0; i < XP_COUNT(a->pairs); i++)
		any |= a->pairs[i] ^ b->pairs[i];
	return any[0] | any[1];
}

bool xp_stack_changes_find(struct xp_stack_windows *windows, const struct xenprof_capture *capture,
                           struct xp_stack_changes *out)
{
	const struct xenprof_segment *stack = &capture->segments[XENPROF_SEGMENT_USER];
	const size_t count =
		XP_MIN(XP_MIN(stack->size, capture->size - sizeof(*capture)) / XENPROF_BLOCK_BYTES,
	               XENPROF_WINDOW_BLOCKS);

	// The end of a stack that was cut moves from sample to sample.
	if (count < MIN_BLOCKS || stack->flags & XENPROF_SEGMENT_LIMITED)
		return false;
	const uint32_t window = choose_window(windows, stack->address + stack->size);
	const size_t kept = capture->size - count * XENPROF_BLOCK_BYTES;
	const struct block *now = (const void *)((const char *)capture + kept);
	struct block *before = blocks_of(windows, window, count);
	struct block *const first = (void *)out->blocks, *next = first;
	struct xenprof_changes *head = &out->head;

	*head = (struct xenprof_changes){ .window = window, .nr_blocks = count };
	for (size_t i = 0; i < count; i++) {
		if (!differ(&before[i], &now[i]))
			continue;
		*next++ = before[i] = now[i];
		head->changed[i / 64] |= 1ULL << i % 64;
	}
	out->kept = kept;
	out->block_bytes = (next - first) * sizeof(*next);
	return true;
}

bool xp_stack_changes_apply(struct xp_stack_windows *windows, struct xp_message *message)
{
	const struct xenprof_changes *head = message->body;
	size_t nr_changed = 0;

	if (message->size < sizeof(*head) || message->size % sizeof(uint64_t) ||
	    head->window >= XENPROF_NR_WINDOWS || head->nr_blocks > XENPROF_WINDOW_BLOCKS)
		return false;
	for (size_t i = 0; i < XP_COUNT(head->changed); i++)
		nr_changed += __builtin_popcountll(head->changed[i]);
	const size_t rest = message->size - sizeof(*head);
	const size_t kept = rest - nr_changed * XENPROF_BLOCK_BYTES;
	const size_t size = kept + (size_t)head->nr_blocks * XENPROF_BLOCK_BYTES;

	if (kept > rest || size > sizeof(windows->sample))
		return false;
	const struct block *next = (const void *)((const char *)(head + 1) + kept);
	struct block *blocks = blocks_of(windows, head->window, head->nr_blocks);

	for (size_t i = 0; i < XP_COUNT(head->changed); i++)
		for (uint64_t left = head->changed[i]; left; left &= left - 1) {
			const size_t index = 64 * i + __builtin_ctzll(left);

			if (index >= head->nr_blocks)
				return false;
			blocks[index] = *next++;
		}
	memcpy(mempcpy(windows->sample, head + 1, kept), blocks, size - kept);
	*message = (struct xp_message){ .type = XENPROF_MSG_SAMPLE,
		                        .body = windows->sample,
		                        .size = size };
	return true;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// The frames of one guest that were read lately.
#include "coordinator/poll/frame_set.h"

#include <sys/mman.h>

#define MAX_AGE 3
#define BATCH_FRAMES 64

static struct xp_known_frame *find_or_add(struct xp_frame_set *set, uint64_t number)
{
	for (size_t i = 0; i < set->frames.count; i++)
		if (set->frames.items[i].number == number)
			return &set->frames.items[i];
	XP_PUSH(&set->frames, (struct xp_known_frame){ .number = number });
	return &set->frames.items[set->frames.count - 1];
}

void xp_frame_set_add(struct xp_frame_set *set, uint64_t number)
{
	find_or_add(set, number);
}

static void map_batch(struct xp_frame_set *set, struct xp_known_frame *frames, size_t count)
{
	xen_pfn_t numbers[BATCH_FRAMES];
	int errors[BATCH_FRAMES];

	for (size_t i = 0; i < count; i++)
		numbers[i] = frames[i].number;
	uint8_t *start =
		xenforeignmemory_map(set->memory, set->domid, PROT_READ, count, numbers, errors);

	if (start)
		XP_PUSH(&set->mappings,
		        (struct xp_frame_mapping){ .start = start, .count = count });
	for (size_t i = 0; start && i < count; i++)
		frames[i].bytes = errors[i] ? NULL : start + i * XC_PAGE_SIZE;
}

void xp_frame_set_map(struct xp_frame_set *set)
{
	while (set->nr_mapped < set->frames.count) {
		const size_t count = XP_MIN(set->frames.count - set->nr_mapped, BATCH_FRAMES);

		map_batch(set, set->frames.items + set->nr_mapped, count);
		set->nr_mapped += count;
	}
}

const uint8_t *xp_frame_set_get(struct xp_frame_set *set, uint64_t number)
{
	struct xp_known_frame *frame = find_or_add(set, number);

	xp_frame_set_map(set);
	frame->age = 0;
	return frame->bytes;
}

void xp_frame_set_unmap(struct xp_frame_set *set)
{
	size_t kept = 0;

	for (size_t i = 0; i < set->mappings.count; i++)
		xenforeignmemory_unmap(set->memory, set->mappings.items[i].start,
		                       set->mappings.items[i].count);
	for (size_t i = 0; i < set->frames.count; i++) {
		const struct xp_known_frame frame = set->frames.items[i];

		if (frame.bytes && frame.age < MAX_AGE)
			set->frames.items[kept++] = (struct xp_known_frame){ .number = frame.number,
				                                             .age = frame.age + 1 };
	}
	set->frames.count = kept;
	set->mappings.count = set->nr_mapped = 0;
}

void xp_frame_set_clear(struct xp_frame_set *set)
{
	xp_frame_set_unmap(set);
	free(set->frames.items);
	free(set->mappings.items);
}

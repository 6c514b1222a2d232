// SPDX-License-Identifier: GPL-3.0-or-later
// Sorting large tables by address, at a tenth of qsort()'s cost.
#pragma once

#include <string.h>

#include "lib/util/base.h"

#define XP_RADIX_BITS 8

static inline uint64_t xp_sort_key(const uint8_t *item)
{
	uint64_t key;

	memcpy(&key, item, sizeof(key));
	return key;
}

/** Each of @items starts with a uint64_t. This is inline, so that @size is a constant. */
static inline __attribute__((always_inline)) void xp_sort_by_address(void *items, uint32_t count,
                                                                     size_t size)
{
	const uint64_t mask = (1 << XP_RADIX_BITS) - 1;
	XP_AUTO_FREE uint8_t *spare = xp_alloc(count + 1, size);
	uint8_t *from = items, *to = spare;
	uint64_t varying = 0;

	for (size_t i = 1; i < count; i++)
		varying |= xp_sort_key(from + i * size) ^ xp_sort_key(from);
	for (int shift = 0; shift < 64; shift += XP_RADIX_BITS) {
		if (!(varying >> shift & mask))
			continue;
		uint32_t next[(1 << XP_RADIX_BITS) + 1] = { 0 };
		uint8_t *const filled = to, *const end = from + count * size;

		for (const uint8_t *item = from; item < end; item += size)
			next[(xp_sort_key(item) >> shift & mask) + 1]++;
		for (size_t i = 1; i < XP_COUNT(next); i++)
			next[i] += next[i - 1];
		for (const uint8_t *item = from; item < end; item += size)
			memcpy(to + next[xp_sort_key(item) >> shift & mask]++ * size, item, size);
		to = from;
		from = filled;
	}
	for (size_t i = 0; from != items && i < count; i++)
		memcpy(to + i * size, from + i * size, size);
}

/** How many of the sorted @items start at or below @address. */
static inline size_t xp_count_up_to(const void *items, size_t count, size_t size, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		const size_t middle = low + (count - low) / 2;

		if (xp_sort_key((const uint8_t *)items + middle * size) <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

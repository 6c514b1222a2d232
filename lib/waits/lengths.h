// SPDX-License-Identifier: GPL-3.0-or-later
// Buckets for the lengths of waits: one to a microsecond up to 64, and then 32 to each doubling.
#pragma once

#include <stdint.h>

#define XP_BUCKET_BITS 5

static inline uint32_t xp_length_bucket(uint64_t us)
{
	const unsigned int shift = 63 - XP_BUCKET_BITS - __builtin_clzll(us | 1 << XP_BUCKET_BITS);

	return (shift << XP_BUCKET_BITS) + (us >> shift);
}

/** The length in the middle of @bucket. */
static inline double xp_bucket_length(uint32_t bucket)
{
	const unsigned int shift = bucket >> XP_BUCKET_BITS ? (bucket >> XP_BUCKET_BITS) - 1 : 0;
	const double width = (double)(1ULL << shift);

	return (bucket - (shift << XP_BUCKET_BITS)) * width + (width - 1) / 2;
}

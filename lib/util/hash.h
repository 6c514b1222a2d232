// SPDX-License-Identifier: GPL-3.0-or-later
// Spreading addresses over a direct-mapped cache.
#pragma once

#include <stdint.h>

/** An index of @bits bits, by Fibonacci hashing. */
static inline uint32_t xp_hash_address(uint64_t address, int bits)
{
	return address * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/** One key for two, of which any bit of either changes about half. */
static inline uint64_t xp_hash_mix(uint64_t a, uint64_t b)
{
	const uint64_t product = a * 0x9e3779b97f4a7c15;
	const uint64_t mixed = ((product ^ product >> 32) + b) * 0xd6e8feb86659fd93;

	return mixed ^ mixed >> 32;
}

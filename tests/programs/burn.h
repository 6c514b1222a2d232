// SPDX-License-Identifier: GPL-3.0-or-later
// What the naming workloads share.
#pragma once

#include <stdint.h>

/** A function that keeps its name and its frame, and whose speed does not hang on its place. */
#define PLANTED __attribute__((noipa, aligned(256), optimize("no-optimize-sibling-calls")))

static inline __attribute__((always_inline)) void burn(uint64_t rounds)
{
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds));
}

#define BURNER(name)                                                                               \
	static __attribute__((used)) PLANTED void name(uint64_t rounds)                            \
	{                                                                                          \
		burn(rounds);                                                                      \
	}

// SPDX-License-Identifier: GPL-3.0-or-later
// What the naming workloads share.
#pragma once

#include <stdint.h>

/**
 * A function whose speed does not hang on its place. To keep its name and its frame too, build with
 * -fno-ipa-icf -fno-ipa-cp -fno-optimize-sibling-calls.
 */
#define PLANTED __attribute__((noinline, used, aligned(256)))

static inline __attribute__((always_inline)) void burn(uint64_t rounds)
{
#ifdef __aarch64__
	__asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(rounds) : : "cc");
#else
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds));
#endif
}

#define BURNER(name)                                                                               \
	static PLANTED void name(uint64_t rounds)                                                  \
	{                                                                                          \
		burn(rounds);                                                                      \
	}

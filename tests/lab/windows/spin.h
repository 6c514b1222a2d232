// SPDX-License-Identifier: GPL-3.0-or-later
// What the PE guest's modules share: each planted chain ends in the same amount of work.
#pragma once

#include <stdint.h>

#define EXPORTED __declspec(dllexport) __attribute__((noinline, disable_tail_calls))
#define INTERNAL static __attribute__((noinline, disable_tail_calls))
#define IMPORTED __declspec(dllimport)

// The counter gives the function a frame, and so an entry in .pdata.
static inline __attribute__((always_inline)) void spin(void)
{
	for (volatile int i = 0; i < 200000; i++)
		;
}

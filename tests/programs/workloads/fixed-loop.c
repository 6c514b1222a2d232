// SPDX-License-Identifier: GPL-3.0-or-later
// Runs MILLIONS of instructions below 16 frames of 128 bytes, and prints the nanoseconds taken.
// With a second argument it repeats them for ever, and prints a line each time.
// build: -fomit-frame-pointer
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static __attribute__((noinline)) char descend(int depth, uint64_t rounds)
{
	volatile char locals[112] = { 0 };

	if (depth)
		locals[0] = descend(depth - 1, rounds);
	else
		__asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds));
	return locals[0];
}

int main(int argc, char **argv)
{
	const uint64_t rounds = (argc > 1 ? atol(argv[1]) : 1) * 500000;
	struct timespec start, end;

	while (argc > 2 && write(STDOUT_FILENO, "\n", 1) > 0)
		descend(16, rounds);
	// So that whatever started us has gone quiet, and its samples have been dealt with.
	nanosleep(&(struct timespec){ .tv_sec = 3 }, NULL);
	clock_gettime(CLOCK_MONOTONIC, &start);
	descend(16, rounds);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
	return 0;
}

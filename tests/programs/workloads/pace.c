// Repeats a round of WORKLOAD for SECONDS, and prints a round's mean nanoseconds in the last two.
// Usage: pace user|kernel|spawn SECONDS
// build: -fomit-frame-pointer -fno-optimize-sibling-calls
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DEPTH 16
#define TIMED_NS 2e9

static void compute(void)
{
	uint64_t rounds = 100000;

	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds));
}

static void read_random(void)
{
	static char bytes[4096];

	if (getrandom(bytes, sizeof(bytes), 0) < 0)
		err(1, "getrandom");
}

static void spawn(void)
{
	int status;

	if (!fork())
		_exit(execlp("twin-a", "twin-a", "1e6", NULL));
	if (wait(&status) < 0 || status)
		errx(1, "twin-a failed");
}

static __attribute__((noinline)) char descend(int depth, void (*work)(void))
{
	volatile char locals[112] = { 0 };

	if (depth)
		locals[0] = descend(depth - 1, work);
	else
		work();
	return locals[0];
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double run_for(double ns, void (*work)(void))
{
	const double start = now();
	double rounds = 0, took;

	do {
		descend(DEPTH, work);
		rounds++;
	} while ((took = now() - start) < ns);
	return took / rounds;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: pace user|kernel|spawn SECONDS");
	void (*work)(void) = !strcmp(argv[1], "user")     ? compute
	                     : !strcmp(argv[1], "kernel") ? read_random
	                                                  : spawn;

	const double ns = strtod(argv[2], NULL) * 1e9, timed_ns = ns < TIMED_NS ? ns : TIMED_NS;

	run_for(ns - timed_ns, work);
	printf("%.1f\n", run_for(timed_ns, work));
	return 0;
}

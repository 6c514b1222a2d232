// SPDX-License-Identifier: GPL-3.0-or-later
// Waits DELAY seconds, and prints the nanoseconds of CPU time that each process uses in the next
// SECONDS. It starts no program meanwhile, as a benchmark would count that.
// Usage: cpu-times DELAY SECONDS NAME=PID...
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/** Negative once the process has ended. */
static int64_t used_ns(const char *process)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(atoi(strchr(process, '=') + 1), &clock) ||
	    clock_gettime(clock, &time))
		return -1;
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(int argc, char **argv)
{
	int64_t ns[64];
	char **processes = argv + 3;
	const int count = argc - 3;

	if (count < 0 || count > 64)
		errx(2, "usage: cpu-times DELAY SECONDS NAME=PID...");
	usleep((useconds_t)(strtod(argv[1], NULL) * 1e6));
	for (int i = 0; i < count; i++)
		ns[i] = used_ns(processes[i]);
	usleep((useconds_t)(strtod(argv[2], NULL) * 1e6));
	for (int i = 0; i < count; i++)
		ns[i] = used_ns(processes[i]) - ns[i];
	// Its own exit is work too, which must not fall in a period that another is still timing.
	sleep(1);
	for (int i = 0; i < count; i++)
		if (ns[i] >= 0)
			printf("%s %ld\n", processes[i], ns[i]);
	return 0;
}

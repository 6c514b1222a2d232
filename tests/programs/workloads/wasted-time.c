// SPDX-License-Identifier: GPL-3.0-or-later
// Wastes a CPU for ever: "clock" reads the exact time, "coarse" one that the vDSO always has, and
// "spin" waits for a lock that it holds.
#include <pthread.h>
#include <string.h>
#include <time.h>

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	const clockid_t clock = strcmp(mode, "coarse") ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE;
	pthread_spinlock_t lock;
	struct timespec now;

	pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
	while (!strcmp(mode, "spin"))
		pthread_spin_lock(&lock);
	for (;;)
		clock_gettime(clock, &now);
}

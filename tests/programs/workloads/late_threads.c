// SPDX-License-Identifier: GPL-3.0-or-later
// A process that is slow to attach to, and starts threads meanwhile. They all work at the end.
// It begins to start them once its input ends, and has them work once the file "go" exists.
// build: -pthread
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define IDLE 1000
#define LATE 60

static pthread_barrier_t barrier;

static void *idle(void *unused)
{
	pause();
	return unused;
}

static void *late_work(void *unused)
{
	struct timespec used = { 0 };

	pthread_barrier_wait(&barrier);
	while (used.tv_nsec < 10000000) {
		for (volatile int i = 0; i < 100000; i++)
			;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	}
	return unused;
}

int main(void)
{
	pthread_t threads[LATE];

	pthread_barrier_init(&barrier, NULL, LATE + 1);
	for (int i = 0; i < IDLE; i++)
		pthread_create(threads, NULL, idle, NULL);
	getchar();
	for (int i = 0; i < LATE; i++) {
		pthread_create(&threads[i], NULL, late_work, NULL);
		usleep(500);
	}
	while (access("go", F_OK))
		usleep(10000);
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < LATE; i++)
		pthread_join(threads[i], NULL);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// CPU time in known shares: 50% in a thread, 30% in a forked child, and 20% in a program that a
// grandchild executes. Each is timed by its own thread's clock, so a busy machine changes nothing.
// Usage: shares SECONDS
// build: -fomit-frame-pointer -fno-ipa-icf -fno-ipa-cp -fno-optimize-sibling-calls
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define ROUNDS 1000000 // between looks at the clock, which is a system call

static double seconds;

static double thread_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

#define SHARE(name, fraction)                                                                      \
	static __attribute__((noinline)) void name(void)                                           \
	{                                                                                          \
		for (const double end = thread_seconds() + (fraction)*seconds;                     \
		     thread_seconds() < end;)                                                      \
			for (int i = 0; i < ROUNDS; i++)                                           \
				__asm__ volatile("");                                              \
	}

SHARE(fifty, 0.5)
SHARE(thirty, 0.3)
SHARE(twenty, 0.2)

static void *in_thread(void *unused)
{
	fifty();
	return unused;
}

static __attribute__((noinline)) void in_child(char **argv)
{
	int status = 1;

	thirty();
	if (!fork())
		_exit(execl("/proc/self/exe", argv[0], argv[1], "executed", NULL));
	wait(&status);
	_exit(!!status);
}

int main(int argc, char **argv)
{
	pthread_t thread;
	int status = 1;

	if (argc < 2)
		errx(2, "usage: shares SECONDS");
	seconds = strtod(argv[1], NULL);
	if (argc > 2) {
		twenty();
		return 0;
	}
	// In turn. Tasks that share a CPU pass one timer between them, and its samples fall by
	// chance.
	if (pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, NULL))
		errx(1, "cannot run a thread");
	if (!fork())
		in_child(argv);
	wait(&status);
	return !!status;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// build: -pthread -fno-optimize-sibling-calls
// Known ways to be off the CPU. Each but the last runs until it is killed.
//   off-cpu write DEVICE [THREADS]   write synchronously, beside so many sleeping threads
//   off-cpu idle THREADS             only the sleeping threads
//   off-cpu lock                     two threads, on CPUs 0 and 1, that contend for a spinlock
//   off-cpu phases                   compute, for three parts in one function and one in another
//   off-cpu port PORT                read an I/O port
//   off-cpu mmio ADDRESS             read a device's memory
//   off-cpu time PID...              print the nanoseconds of CPU time of these processes
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/io.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// NOLINTBEGIN(clang-diagnostic-unknown-attributes): GCC builds it
#define NAMED static __attribute__((noinline, noclone, no_icf))
#define BLOCK_BYTES 4096
#define STEPS 200000

static atomic_flag lock = ATOMIC_FLAG_INIT;

static void *sleep_for_good(void *unused)
{
	(void)unused;
	for (;;)
		pause();
	return NULL;
}

static void start_sleepers(long count)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
	pthread_attr_setguardsize(&small, 0);
	while (count-- > 0)
		if (pthread_create(&thread, &small, sleep_for_good, NULL))
			errx(EXIT_FAILURE, "cannot start a thread");
	puts("ready");
	fflush(stdout);
}

NAMED void write_journal(int fd)
{
	static char block[BLOCK_BYTES] __attribute__((aligned(BLOCK_BYTES)));

	if (pwrite(fd, block, sizeof(block), 0) != sizeof(block))
		err(EXIT_FAILURE, "cannot write");
}

NAMED void commit_transactions(int fd)
{
	for (;;)
		write_journal(fd);
}

static inline __attribute__((always_inline)) void compute(int steps)
{
	for (volatile int i = 0; i < steps; i++)
		continue;
}

NAMED void spin_for_lock(void)
{
	while (atomic_flag_test_and_set(&lock))
		continue;
}

NAMED void hold_lock(int steps)
{
	compute(steps);
	atomic_flag_clear(&lock);
}

/** The thread on CPU 0 holds the lock for nearly all of its time. */
static void *contend(void *is_second)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(is_second != NULL, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	for (;;) {
		spin_for_lock();
		hold_lock(is_second ? 1 : STEPS);
	}
	return NULL;
}

NAMED void long_phase(void)
{
	compute(3 * STEPS);
}

NAMED void short_phase(void)
{
	compute(STEPS);
}

NAMED void read_port(unsigned short port)
{
	for (;;)
		inb(port);
}

NAMED void read_mmio(off_t address)
{
	const volatile int *word = mmap(NULL, BLOCK_BYTES, PROT_READ, MAP_SHARED,
	                                open("/dev/mem", O_RDONLY | O_SYNC), address);

	if (word == MAP_FAILED)
		err(EXIT_FAILURE, "/dev/mem");
	for (;;)
		(void)*word;
}

static int print_time(char **pids)
{
	long long ns = 0;

	for (; *pids; pids++) {
		struct timespec time;
		clockid_t clock;

		if (clock_getcpuclockid((pid_t)strtol(*pids, NULL, 10), &clock) ||
		    clock_gettime(clock, &time))
			errx(EXIT_FAILURE, "no process %s", *pids);
		ns += time.tv_sec * 1000000000LL + time.tv_nsec;
	}
	return printf("%lld\n", ns) < 0;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;

	if (!strcmp(mode, "time"))
		return print_time(argv + 2);
	if (!strcmp(mode, "write") && argc > 2) {
		const int fd = open(argv[2], O_WRONLY | O_DIRECT | O_SYNC);

		if (fd < 0)
			err(EXIT_FAILURE, "%s", argv[2]);
		start_sleepers(argc > 3 ? strtol(argv[3], NULL, 0) : 0);
		commit_transactions(fd);
	}
	if (!strcmp(mode, "idle") && argc > 2) {
		start_sleepers(strtol(argv[2], NULL, 0));
		sleep_for_good(NULL);
	}
	if (!strcmp(mode, "lock") && !pthread_create(&thread, NULL, contend, argv))
		contend(NULL);
	if (!strcmp(mode, "port") && argc > 2 && !iopl(3))
		read_port(strtoul(argv[2], NULL, 0));
	if (!strcmp(mode, "mmio") && argc > 2)
		read_mmio(strtol(argv[2], NULL, 0));
	if (strcmp(mode, "phases"))
		errx(EXIT_FAILURE, "see the usage at the top of off-cpu.c");
	for (;;) {
		long_phase();
		short_phase();
	}
}
// NOLINTEND(clang-diagnostic-unknown-attributes)

// SPDX-License-Identifier: GPL-3.0-or-later
// Workloads whose processes, names and stacks are known beforehand. Built without frame pointers.
// Usage: planted WORKLOAD SECONDS [ROUNDS]
// ROUNDS is the work in each turn of chain, pingpong or spawn.
// build: -fomit-frame-pointer -fno-ipa-icf -fno-ipa-cp -fno-optimize-sibling-calls -Wl,-z,now
#include <arpa/inet.h>
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/if_alg.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/workloads/burn.h"

#define ROUNDS 1000000ULL

// The generated code counts its argument down, in a frame with a frame pointer.
#ifdef __aarch64__
#define SQUARE "mul %0, %0, %0"
#define EXIT_TO_HOST "mrs x0, midr_el1" : : : "x0"
#define GENERATED                                                                                  \
	"\xfd\x7b\xbe\xa9\xfd\x03\x00\x91\x00\x04\x00\xf1\xe1\xff\xff\x54"                         \
	"\xfd\x7b\xc2\xa8\xc0\x03\x5f\xd6"
#else
#define SQUARE "imul %0, %0"
#define EXIT_TO_HOST "xor %%eax, %%eax; cpuid" : : : "rax", "rbx", "rcx", "rdx"
#define GENERATED "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3"
#endif

static volatile sig_atomic_t running = 1;
static const char *turn_rounds;

/*
 * How fast a loop as short as burn() runs can depend on where an emulator puts its translation.
 * This one waits for its multiplications, so that two copies of it run at the same speed.
 */
static inline __attribute__((always_inline)) void burn_evenly(uint64_t rounds)
{
	uint64_t product = 3;

	for (rounds /= 8; rounds; rounds--)
		__asm__ volatile(".rept 16; " SQUARE "; .endr" : "+r"(product));
}

static PLANTED void three_parts(uint64_t rounds)
{
	burn_evenly(rounds);
}

static PLANTED void one_part(uint64_t rounds)
{
	burn_evenly(rounds);
}

static PLANTED void run_ratio(void)
{
	while (running) {
		// Turns of one length could fall in step with the sampler.
		const uint64_t rounds = ROUNDS / 2 + random() % ROUNDS;

		three_parts(3 * rounds);
		one_part(rounds);
	}
}

#define LINK(n, next)                                                                              \
	static PLANTED void link_##n(uint64_t rounds)                                              \
	{                                                                                          \
		link_##next(rounds);                                                               \
	}

// clang-format off
BURNER(link_30)
LINK(29, 30) LINK(28, 29) LINK(27, 28) LINK(26, 27) LINK(25, 26) LINK(24, 25) LINK(23, 24)
LINK(22, 23) LINK(21, 22) LINK(20, 21) LINK(19, 20) LINK(18, 19) LINK(17, 18) LINK(16, 17)
LINK(15, 16) LINK(14, 15) LINK(13, 14) LINK(12, 13) LINK(11, 12) LINK(10, 11) LINK(9, 10)
LINK(8, 9) LINK(7, 8) LINK(6, 7) LINK(5, 6) LINK(4, 5) LINK(3, 4) LINK(2, 3) LINK(1, 2)

static PLANTED void run_chain(void)
// clang-format on
{
	const uint64_t rounds = strtod(turn_rounds ?: "0", NULL);

	// Short turns of one length would fall in step with the sampler.
	while (running)
		link_1(rounds ? 1 + random() % (2 * rounds) : ROUNDS);
}

static PLANTED void run_fork(void)
{
	while (running) {
		if (!fork())
			_exit(0);
		wait(NULL);
	}
}

static PLANTED void run_cpuid(void)
{
	while (running)
		__asm__ volatile(EXIT_TO_HOST);
}

#define PLAYER(name)                                                                               \
	static PLANTED void name##_work(int from, int to)                                          \
	{                                                                                          \
		const uint64_t rounds = strtod(turn_rounds ?: "1000", NULL);                       \
                                                                                                   \
		for (char ball; running && read(from, &ball, 1) == 1 && write(to, &ball, 1) == 1;) \
			burn(rounds);                                                              \
	}

PLAYER(ping)
PLAYER(pong)

static PLANTED void run_pingpong(void)
{
	int there[2], back[2];

	if (pipe(there) || pipe(back) || write(back[1], "", 1) != 1)
		err(1, "pipe");
	const pid_t child = fork();

	prctl(PR_SET_NAME, child ? "ping" : "pong");
	if (child)
		ping_work(back[0], there[1]);
	else
		pong_work(there[0], back[1]);
	if (child)
		kill(child, SIGKILL);
}

static PLANTED void run_spawn(void)
{
	for (int turn = 0; running; turn++) {
		const char *twin = turn % 2 ? "twin-a" : "twin-b";

		if (!fork())
			_exit(execlp(twin, twin, turn_rounds ?: "2e6", NULL));
		wait(NULL);
	}
}

static PLANTED void run_jit(void)
{
	static const char code[] = GENERATED;
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
	                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
	     path[64];

	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");

	if (page == MAP_FAILED || !map)
		err(1, "%s", path);
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	fprintf(map, "%p 40 discarded\n%lx %zx LazyCompile:*hot loop.js:7\n", page, (uintptr_t)page,
	        sizeof(code));
	fclose(map);
	while (running)
		((void (*)(uint64_t))page)(ROUNDS);
	sleep(1);
	unlink(path);
}

static PLANTED void run_vdso(void)
{
	while (running)
		time(NULL);
}

static PLANTED void run_dlopen(void)
{
	double (*const function)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "erfc");

	while (running)
		function(1.5);
}

static void cxx_method(uint64_t rounds) __asm__("_ZN6shapes6CircleIdE4areaEv");
static void rust_legacy(uint64_t rounds) __asm__("_ZN6ledger5entry4post17h0123456789abcdefE");
static void rust_v0(uint64_t rounds) __asm__("_RNvNtCs1234_6ledger5audit5check");
BURNER(cxx_method)
BURNER(rust_legacy)
BURNER(rust_v0)

static PLANTED void run_mangled(void)
{
	while (running) {
		cxx_method(ROUNDS);
		rust_legacy(ROUNDS);
		rust_v0(ROUNDS);
	}
}

static PLANTED void in_handler(int number)
{
	burn(number * ROUNDS);
}

static PLANTED void *in_thread(void *name)
{
	prctl(PR_SET_NAME, name);
	while (running)
		raise(SIGUSR1);
	return NULL;
}

/** A thread that spends its time in a signal handler, and outlives its leader. */
static PLANTED void run_thread(void)
{
	pthread_t thread;

	signal(SIGUSR1, in_handler);
	pthread_create(&thread, NULL, in_thread, (void *)"helper");
	syscall(SYS_exit, 0);
}

/** The marker is put together here, so that it is on the stack and nowhere else. */
static PLANTED void run_secret(void)
{
	char secret[1024];

	for (size_t i = 0; i + 32 <= sizeof(secret); i += 16)
		sprintf(secret + i, "%s-%d-%s", "STACK", 4242, "MARKS");
	while (running && write(-1, secret, sizeof(secret)))
		burn(1000);
}

static PLANTED void run_bpf(void)
{
	static const struct bpf_insn loop[] = {
		{ BPF_ALU64 | BPF_MOV, .imm = 2000 },
		{ BPF_ALU64 | BPF_SUB, .imm = 1 },
		{ BPF_JMP | BPF_JNE, .off = -2 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static const char packet[64];
	static union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
		                       .insn_cnt = 4,
		                       .prog_name = "planted" };
	static union bpf_attr test = { .test = { .data_size_in = sizeof(packet), .repeat = 100 } };

	load.insns = (uintptr_t)loop;
	load.license = (uintptr_t) "GPL";
	test.test.data_in = (uintptr_t)packet;
	test.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	while (running)
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &test, sizeof(test)) && errno != EINTR)
			err(1, "bpf");
}

static PLANTED void run_udp(void)
{
	const struct sockaddr_in nowhere = { AF_INET, htons(9), { inet_addr("192.0.2.2") }, { 0 } };
	const int fd = socket(AF_INET, SOCK_DGRAM, 0);

	// Only the dummy device, which drops what it is given.
	if (setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "dummy0", sizeof("dummy0")))
		err(1, "dummy0");
	while (running)
		sendto(fd, "", 1, 0, (const void *)&nowhere, sizeof(nowhere));
}

/** Hash with whichever of these the lab's load-hash-module has loaded. */
static PLANTED void run_module(void)
{
	static const struct sockaddr_alg whirlpool = { AF_ALG, "hash", .salg_name = "wp512" },
					 sha3 = { AF_ALG, "hash", .salg_name = "sha3-256" };
	static char block[65536];
	const int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);
	const struct sockaddr_alg *loaded = access("/sys/module/wp512", F_OK) ? &sha3 : &whirlpool;

	if (bind(algorithm, (const void *)loaded, sizeof(*loaded)))
		err(1, "%s", loaded->salg_name);
	const int hash = accept(algorithm, NULL, NULL);

	while (running)
		if (write(hash, block, sizeof(block)) < 0 && errno != EINTR)
			err(1, "%s", loaded->salg_name);
}

/** Several steady paths through libc and the kernel, for comparing profilers. */
static PLANTED void run_steady(void)
{
	static char block[65536];
	const int zero = open("/dev/zero", O_RDONLY), random = open("/dev/urandom", O_RDONLY);

	while (running && read(zero, block, sizeof(block)) && read(random, block, 16384)) {
		link_25(ROUNDS / 10);
		three_parts(ROUNDS / 8);
		one_part(ROUNDS / 24);
		for (int i = 0; i < 20; i++)
			memfrob(block, 512);
	}
}

static void stop(int number)
{
	running = !number;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} workloads[] = {
		{ "ratio", run_ratio },     { "chain", run_chain },       { "fork", run_fork },
		{ "cpuid", run_cpuid },     { "pingpong", run_pingpong }, { "spawn", run_spawn },
		{ "jit", run_jit },         { "vdso", run_vdso },         { "dlopen", run_dlopen },
		{ "mangled", run_mangled }, { "thread", run_thread },     { "secret", run_secret },
		{ "bpf", run_bpf },         { "steady", run_steady },     { "udp", run_udp },
		{ "module", run_module },
	};

	for (size_t i = 0; (argc == 3 || argc == 4) && i < sizeof(workloads) / sizeof(*workloads);
	     i++) {
		if (strcmp(argv[1], workloads[i].name))
			continue;
		const long us = strtod(argv[2], NULL) * 1e6;

		turn_rounds = argv[3];
		prctl(PR_SET_NAME, argv[1]);
		signal(SIGALRM, stop);
		setitimer(ITIMER_REAL,
		          &(struct itimerval){ .it_value = { us / 1000000, us % 1000000 } }, NULL);
		workloads[i].run();
		return 0;
	}
	errx(2, "usage: planted WORKLOAD SECONDS [ROUNDS]");
}

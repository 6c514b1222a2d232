// SPDX-License-Identifier: GPL-3.0-or-later
// Runs generated code at a fixed address, and writes its perf map only as it exits, as a JVM does.
// It prints its pid.
// Usage: exit-map NAME [JAVA-OPTION...]
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ADDRESS 0x10000000

int main(int argc, char **argv)
{
	// push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
	static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
	void *function = mmap((void *)ADDRESS, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
	                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	char path[64];

	if (argc < 2)
		errx(2, "usage: exit-map NAME [JAVA-OPTION...]");
	if (function == MAP_FAILED)
		err(1, "mmap");
	sleep(1); // for the agent to learn the time, which tells its samples from those before its
	          // exec
	((void (*)(uint64_t))memcpy(function, code, sizeof(code)))(200000000);
	sleep(2); // for its samples to be answered
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");

	if (!map)
		err(1, "%s", path);
	fprintf(map, "%p %#zx %s\n", function, sizeof(code), argv[1]);
	printf("%d\n", getpid());
	return fclose(map);
}

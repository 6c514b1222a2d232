// SPDX-License-Identifier: GPL-3.0-or-later
// Workloads whose code comes and goes. Each runs until it is killed.
// Usage: changing-code swap LIBM LIBM   two copies of libm in turn: erfc() in one, tgamma() in the
// other
//        changing-code jit              generated code, whose perf map stays open and grows
#include <dlfcn.h>
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void call_from(const char *path, const char *name)
{
	void *library = dlopen(path, RTLD_NOW);
	double (*const function)(double) = library ? dlsym(library, name) : NULL;

	if (!function)
		errx(1, "%s", dlerror());
	for (int i = 0; i < 50000; i++)
		function(1.5);
	dlclose(library);
}

static void run_generated_code(void)
{
	// push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
	static const char code[16] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
	                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];

	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");

	if (page == MAP_FAILED || !map)
		err(1, "%s", path);
	for (size_t i = 0;; i = (i + 1) % (4096 / sizeof(code))) {
		char *function = memcpy(page + i * sizeof(code), code, sizeof(code));

		fprintf(map, "%p %zx generated_%zu\n", function, sizeof(code), i);
		fflush(map);
		((void (*)(uint64_t))function)(200000000);
	}
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "jit"))
		run_generated_code();
	while (argc == 4 && !strcmp(argv[1], "swap")) {
		call_from(argv[2], "erfc");
		call_from(argv[3], "tgamma");
	}
	errx(2, "usage: changing-code swap LIBM LIBM | jit");
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Enters Xen an exact number of times. It waits for "KIND COUNT..." in the xenstore key data/plant,
// so that no program has to start meanwhile, and puts the nanoseconds taken in data/planted.
// build: build/libxenprof.a -lxenstore
#include <cpuid.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/io.h>
#include <sys/ioctl.h>
#include <xenctrl.h>
#include <xenstore.h>

#include <xen/sys/privcmd.h>

#include "lib/util/base.h"

#define SERIAL_STATUS 0x3fd
#define FIRST_IDLE_PORT 0x4000
#define NO_SUCH_ASSIST 63

static int privcmd;

static void hypercall(uint64_t number, uint64_t first, uint64_t second)
{
	privcmd_hypercall_t call = { .op = number, .arg = { first, second } };

	ioctl(privcmd, IOCTL_PRIVCMD_HYPERCALL, &call);
}

/** A long one is preempted many times. */
static void multicall(long count)
{
	XP_AUTO_FREE multicall_entry_t *calls = xp_alloc(count, sizeof(*calls));

	for (long i = 0; i < count; i++)
		calls[i] = (multicall_entry_t){ .op = __HYPERVISOR_xen_version,
			                        .args = { XENVER_pagesize } };
	hypercall(__HYPERVISOR_multicall, (uintptr_t)calls, count);
}

static void plant(const char *kind, long count)
{
	unsigned int a = 0, b, c = 0, d;

	if (!strncmp(kind, "port", strlen("port")) && ioperm(0, 0x8000, 1))
		err(1, "ioperm");
	if (!strcmp(kind, "multicall"))
		multicall(count);
	// Linux makes this one only as it boots, and Xen refuses it at once.
	for (long i = strcmp(kind, "vm_assist") ? count : 0; i < count; i++)
		hypercall(__HYPERVISOR_vm_assist, VMASST_CMD_enable, NO_SUCH_ASSIST);
	for (long i = strcmp(kind, "cpuid") ? count : 0; i < count; i++)
		__asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(0), "c"(0));
	// The prefix with which a PV guest asks Xen to emulate it.
	for (long i = strcmp(kind, "pv-cpuid") ? count : 0; i < count; i++)
		__asm__ volatile("ud2; .ascii \"xen\"; cpuid"
		                 : "=a"(a), "=b"(b), "=c"(c), "=d"(d)
		                 : "a"(0), "c"(0));
	for (long i = strcmp(kind, "port") ? count : 0; i < count; i++)
		inb(SERIAL_STATUS);
	for (long i = strcmp(kind, "ports") ? count : 0; i < count; i++)
		inb(FIRST_IDLE_PORT + i);
}

int main(void)
{
	struct xs_handle *store = xs_open(0);

	privcmd = open("/dev/xen/privcmd", O_RDWR);
	if (privcmd < 0 || !store || !xs_watch(store, "data/plant", ""))
		err(1, "cannot reach Xen");
	for (unsigned int size;;) {
		free(xs_read_watch(store, &size));

		XP_AUTO_FREE char *order = xs_read(store, XBT_NULL, "data/plant", &size);
		const uint64_t start = xp_monotonic_ns();

		for (char *rest = order; rest;) {
			const char *kind = strsep(&rest, " ");

			plant(kind, rest ? atol(strsep(&rest, " ")) : 0);
		}

		XP_AUTO_FREE char *took = xp_format("%lu", xp_monotonic_ns() - start);

		xs_write(store, XBT_NULL, "data/planted", took, strlen(took));
	}
}

// SPDX-License-Identifier: GPL-3.0-or-later
// The agent's end of /dev/xenprof, and of /dev/xen/privcmd where that has to do instead.
#include "domu-agent/system/driver.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>
#ifndef XP_WITHOUT_XEN
#include <xen/hvm/hvm_op.h>
#include <xen/sys/privcmd.h>
#endif

#include "domu-agent/privsep/requests.h"

#include "abi/driver.h"

#define DEVICE_PATH "/dev/" XENPROF_DEVICE
#define CLOCK_READINGS 3 // the first is slow, and any may be interrupted

static void load_module(const char *module, const char *device)
{
	char *const arguments[] = { (char *)"modprobe", (char *)"-q", (char *)module, NULL };
	pid_t child;

	if (!access(device, F_OK) || access("/sys/hypervisor/type", F_OK))
		return;
	// After a plain `su`, PATH has no sbin.
	if (!posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ) ||
	    !posix_spawn(&child, "/sbin/modprobe", NULL, NULL, arguments, environ))
		waitpid(child, NULL, 0);
}

void xp_driver_load(void)
{
	load_module(XENPROF_DEVICE, DEVICE_PATH);
	load_module("xen-gntalloc", "/dev/xen/gntalloc");
	load_module("xen-gntdev", "/dev/xen/gntdev");
}

int xp_driver_open_device(void)
{
	if (xp_is_sandboxed())
		return xp_sandbox_call_for_fd(&(struct xp_request){ .type = XP_REQUEST_DRIVER });
	return open(DEVICE_PATH, O_RDONLY | O_CLOEXEC);
}

int xp_driver_open(struct xenprof_hello *hello)
{
	struct xenprof_driver_pages pages;
	int driver = xp_driver_open_device();

	if (driver < 0 || ioctl(driver, XENPROF_IOCTL_PAGES, &pages)) {
		xp_close(&driver);
		return -1;
	}
	hello->nr_context_pages = pages.count;
	memcpy(hello->context_gfns, pages.gfns, sizeof(pages.gfns));
	return driver;
}

bool xp_read_clock_by_hypercall(struct xp_guest_clock *clock)
{
	if (xp_is_sandboxed())
		return xp_sandbox_call(&(struct xp_request){ .type = XP_REQUEST_CLOCK },
		                       &(struct xp_reply){ .data = clock, .size = sizeof(*clock) });
#ifdef XP_WITHOUT_XEN
	return false;
#else
	XP_AUTO_CLOSE int privcmd = open("/dev/xen/privcmd", O_RDWR | O_CLOEXEC);

	for (int i = 0; i < CLOCK_READINGS; i++) {
		// Written first, so that Xen finds its page present.
		volatile struct xen_hvm_get_time time = { 0 };
		const uint64_t before = xp_guest_now();

		if (privcmd < 0 ||
		    ioctl(privcmd, IOCTL_PRIVCMD_HYPERCALL,
		          &(privcmd_hypercall_t){ .op = __HYPERVISOR_hvm_op,
		                                  .arg = { HVMOP_get_time, (uintptr_t)&time } }))
			return false;
		xp_guest_clock_observe(
			clock, time.now,
			(struct xp_time_bounds){ .earliest = before, .latest = xp_guest_now() });
	}
	return true;
#endif
}

bool xp_driver_set_clock(int driver, struct xp_guest_clock *clock)
{
	struct xenprof_driver_time time;

	if (driver < 0) {
		struct xp_guest_clock fresh = { 0 };

		if (!xp_read_clock_by_hypercall(&fresh))
			return false;
		xp_guest_clock_observe(clock, fresh.xen_ns, fresh.when);
		return true;
	}
	if (ioctl(driver, XENPROF_IOCTL_TIME, &time))
		return false;
	clock->is_exact = true;
	xp_guest_clock_observe(
		clock, time.xen_ns,
		(struct xp_time_bounds){ .earliest = time.before_ns, .latest = time.after_ns });
	return true;
}

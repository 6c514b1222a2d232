// SPDX-License-Identifier: GPL-3.0-or-later
// Recognising netback, blkback, QEMU, libxl's save helper, tapdisk and dom0's services.
#include "domu-agent/processes/backends.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "domu-agent/system/procfs.h"
#include "lib/protocol/services.h"

#include "abi/sample.h"

#define FIRST_RESERVED_DOMID 0x7ff0
#define RECHECK_NS XP_NS_PER_S // a tapdisk can pass from one guest to another

/** The domid at the start of @text, if @next follows it. */
static uint16_t parse_domid(const char *text, char next)
{
	char *end;
	const unsigned long domid = strtoul(text, &end, 10);

	return isdigit(*text) && *end == next && domid < FIRST_RESERVED_DOMID ? domid
	                                                                      : XENPROF_UNKNOWN;
}

/** An interface that was given another name is still a child of the device vif-DOMID-N. */
static uint16_t interface_serves(const char *name, int length)
{
	XP_AUTO_FREE char *path = xp_format("/sys/class/net/%.*s/device", length, name);
	XP_AUTO_FREE char *device = realpath(path, NULL);

	return device && !strncmp(basename(device), "vif-", 4)
	               ? parse_domid(basename(device) + 4, '-')
	               : XENPROF_UNKNOWN;
}

uint16_t xp_kernel_thread_serves(const char *name)
{
	const char *queue = NULL;

	// netback's are INTERFACE-qN-guest-rx and -dealloc, and blkback's DOMID.DEVICE-N.
	for (const char *at = name; (at = strstr(at, "-q")); at++)
		if (isdigit(at[2]))
			queue = at;
	if (!queue)
		return parse_domid(name, '.');
	const uint16_t domid =
		strncmp(name, "vif", 3) ? XENPROF_UNKNOWN : parse_domid(name + 3, '.');

	return domid != XENPROF_UNKNOWN ? domid : interface_serves(name, queue - name);
}

/** A task's name is cut at 15 bytes, but since Linux 5.17 /proc has a kernel thread's whole. */
static uint16_t kernel_task_serves(const struct xp_task *task)
{
	XP_AUTO_FREE char *whole = NULL;

	if (strlen(task->name) == XP_COMM_BYTES - 1)
		whole = xp_proc_read(NULL, "/proc/%u/comm", task->process->pid);
	const bool is_its_own = whole && !strncmp(whole, task->name, XP_COMM_BYTES - 1);

	return xp_kernel_thread_serves(is_its_own ? whole : task->name);
}

uint16_t xp_qemu_serves(const char *arguments, size_t size)
{
	for (const char *word = arguments, *next; word < arguments + size; word = next) {
		next = word + strlen(word) + 1;
		if (next < arguments + size &&
		    (!strcmp(word, "-xen-domid") || !strcmp(word, "--xen-domid")))
			// The QEMU that dom0 keeps for itself, with domid 0, serves any guest's
			// disks.
			return parse_domid(next, '\0') ?: XENPROF_UNKNOWN;
	}
	return XENPROF_UNKNOWN;
}

/** Its arguments are the operation, two descriptors, and the domid. */
uint16_t xp_save_helper_serves(const char *arguments, size_t size)
{
	const char *word = arguments;

	for (int i = 0; i < 4 && word < arguments + size; i++)
		word += strlen(word) + 1;
	return word < arguments + size ? parse_domid(word, '\0') : XENPROF_UNKNOWN;
}

/** tapdisk keeps a file of statistics, vbd-DOMID-DEVICE, for each disk that it serves. */
static uint16_t tapdisk_serves(uint32_t pid)
{
	XP_AUTO_FREE char *files = xp_proc_list(NULL, "/dev/shm/td3-%u", pid);
	uint16_t serves = XENPROF_UNKNOWN;
	size_t disks = 0;

	for (const char *name = files; name && *name; name += strlen(name) + 1) {
		if (strncmp(name, "vbd-", 4))
			continue;
		const uint16_t domid = parse_domid(name + 4, '-');

		serves = !disks++ || domid == serves ? domid : XENPROF_UNKNOWN;
	}
	return serves;
}

uint16_t xp_backend_serves(const struct xp_task *task, const struct xp_task *leader, uint64_t now)
{
	struct xp_process *process = task->process;

	// A kernel thread may get its name after it starts, so the answer goes with the name.
	if (process->is_kernel && process->serves_until != task->since + 1) {
		process->serves = kernel_task_serves(task);
		process->serves_until = task->since + 1;
	}
	if (process->is_kernel || process->serves_until > now)
		return process->serves;
	if (!leader)
		return XENPROF_UNKNOWN;
	size_t size = 0;
	// Debian's is xen-qemu-system-i386.
	const bool is_qemu = strstr(leader->name, "qemu");
	const bool is_save_helper = !strcmp(leader->name, "libxl-save-help");
	XP_AUTO_FREE char *arguments =
		is_qemu || is_save_helper ? xp_proc_read(&size, "/proc/%u/cmdline", process->pid)
					  : NULL;

	// One that has exited keeps what it had.
	if (size || !process->serves_until)
		process->serves =
			(is_qemu ? xp_qemu_serves : xp_save_helper_serves)(arguments ?: "", size);
	if (!strncmp(leader->name, "tapdisk", 7))
		process->serves = tapdisk_serves(process->pid);
	if (process->serves >= FIRST_RESERVED_DOMID)
		process->serves = xp_service_named(leader->name);
	process->serves_until = now + RECHECK_NS;
	return process->serves;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Reading processes, threads and mappings from /proc.
#include "domu-agent/processes/proc_scan.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "domu-agent/system/guest_clock.h"
#include "domu-agent/system/procfs.h"

#define PF_KTHREAD 0x00200000

char *xp_proc_parse_mapping(char *line, struct xp_region *out, uint64_t *size)
{
	const char *permissions = strchr(line, ' ');
	unsigned int major, minor;
	uint64_t end;
	int path = 0;

	if (!permissions || strnlen(permissions, 4) < 4 || permissions[3] != 'x' ||
	    sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n",
	           &out->start, &end, &out->offset, &major, &minor, &out->inode, &path) != 6)
		return NULL;
	out->device = makedev(major, minor);
	*size = end - out->start;
	*strchrnul(line + path, '\n') = '\0';
	return line + path;
}

static void scan_mappings(struct xp_process *process, uint32_t tid)
{
	XP_AUTO_FCLOSE maps = xp_proc_open("/proc/%u/maps", tid);
	XP_AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (maps && getline(&line, &capacity, maps) > 0) {
		struct xp_region parsed;
		uint64_t size;
		const char *path = xp_proc_parse_mapping(line, &parsed, &size);

		if (!path)
			continue;
		struct xp_region *region =
			xp_regions_add(&process->mappings, parsed.start, size, 0, path);

		region->device = parsed.device;
		region->inode = parsed.inode;
		region->offset = parsed.offset;
	}
}

static void scan_threads(struct xp_tasks *tasks, uint32_t pid)
{
	XP_AUTO_FREE char *threads = xp_proc_list(NULL, "/proc/%u/task", pid);

	for (const char *number = threads; number && *number; number += strlen(number) + 1) {
		const uint32_t tid = strtoul(number, NULL, 10);
		size_t size = 0;
		XP_AUTO_FREE char *name =
			tid ? xp_proc_read(&size, "/proc/%u/task/%u/comm", pid, tid) : NULL;

		if (tid == pid || !size)
			continue;
		name[size - 1] = '\0';
		struct xp_process *process = xp_tasks_add(tasks, pid, tid, name)->process;

		// A leader that has exited shows no mappings.
		if (!process->mappings)
			scan_mappings(process, tid);
	}
}

struct summary {
	char name[XP_COMM_BYTES];
	unsigned int parent, flags, threads;
};

static bool read_summary(uint32_t pid, struct summary *out)
{
	XP_AUTO_FREE char *stat = xp_proc_read(NULL, "/proc/%u/stat", pid);
	char *name = stat ? strchr(stat, '(') : NULL, *rest = name ? strrchr(name, ')') : NULL;

	if (!rest ||
	    sscanf(rest, ") %*c %u %*s %*s %*s %*s %u %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %u",
	           &out->parent, &out->flags, &out->threads) != 3)
		return false;
	*rest = '\0';
	name++;
	// /proc adds the work that a worker happened to do last.
	if (out->flags & PF_KTHREAD && !strncmp(name, "kworker/", 8) && name[8] != 'R')
		name[strcspn(name, "-+")] = '\0';
	snprintf(out->name, sizeof(out->name), "%.*s", XP_COMM_BYTES - 1, name);
	return true;
}

void xp_proc_name_kernel_thread(struct xp_task *task)
{
	struct summary summary = { 0 };

	if (read_summary(task->tid, &summary) && summary.flags & PF_KTHREAD)
		memcpy(task->name, summary.name, sizeof(task->name));
	else
		*task->name = '\0';
}

void xp_proc_scan_process(struct xp_tasks *tasks, uint32_t pid)
{
	struct summary summary;

	if (!read_summary(pid, &summary))
		return;
	struct xp_process *process = xp_tasks_add(tasks, pid, pid, summary.name)->process;

	process->parent = summary.parent;
	process->is_kernel = summary.flags & PF_KTHREAD;
	if (!process->is_kernel)
		scan_mappings(process, pid);
	if (summary.threads > 1)
		scan_threads(tasks, pid);
}

void xp_proc_scan(struct xp_tasks *tasks)
{
	XP_AUTO_FREE char *processes = xp_proc_list(NULL, "/proc");

	xp_tasks_clear(tasks);
	xp_tasks_add(tasks, 0, 0, "swapper")->process->is_kernel = true;
	for (const char *number = processes; number && *number; number += strlen(number) + 1)
		if (isdigit(*number))
			xp_proc_scan_process(tasks, strtoul(number, NULL, 10));
	tasks->valid_since = xp_guest_now();
}

// SPDX-License-Identifier: GPL-3.0-or-later
// What a tree of processes costs. Not every kernel lists a process's children, so all are read.
#include "exporter/metrics/cost.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

// The fields of /proc/PID/stat, counted from the one after the name.
enum {
	PARENT = 1,
	FIRST_TIME = 11, // user and system, its own and of the children that it has waited for
	LAST_TIME = 14,
	RESIDENT_PAGES = 21
};

struct process {
	pid_t pid, parent;
	uint64_t ticks, pages;
};

static bool read_process(const char *pid, struct process *out)
{
	XP_AUTO_FREE char *path = xp_format("/proc/%s/stat", pid);
	XP_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[1024] = "";
	char *next = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;

	*out = (struct process){ .pid = (pid_t)strtol(pid, NULL, 10) };
	for (int field = 0; next && (next = strchr(next, ' ')); field++) {
		const uint64_t value = strtoull(++next, NULL, 10);

		out->parent = field == PARENT ? (pid_t)value : out->parent;
		out->ticks += field >= FIRST_TIME && field <= LAST_TIME ? value : 0;
		out->pages = value;
		if (field == RESIDENT_PAGES)
			return true;
	}
	return false;
}

bool xp_cost_measure(pid_t root, struct xp_cost *out)
{
	g_autoptr(GDir) directory = g_dir_open("/proc", 0, NULL);
	XP_ARRAY(struct process) all = { 0 };
	struct process process;
	size_t found = 0;

	for (const char *name; directory && (name = g_dir_read_name(directory));)
		if (g_ascii_isdigit(*name) && read_process(name, &process))
			XP_PUSH(&all, process);
	*out = (struct xp_cost){ 0 };
	// Those of the tree move to the front, and each in turn is looked for as a parent.
	for (size_t turn = 0; turn <= found; turn++) {
		for (size_t i = found; i < all.count; i++) {
			process = all.items[i];
			if (turn ? process.parent != all.items[turn - 1].pid : process.pid != root)
				continue;
			all.items[i] = all.items[found];
			all.items[found++] = process;
			out->cpu_seconds += (double)process.ticks / (double)sysconf(_SC_CLK_TCK);
			out->resident_bytes += process.pages * getpagesize();
		}
	}
	free(all.items);
	return found;
}

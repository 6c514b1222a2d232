// SPDX-License-Identifier: GPL-3.0-or-later
// A map that the process itself has open for writing is its own, whoever else writes to /tmp.
#include "lib/linux_task/perf_map.h"

#include <string.h>

#include "lib/linux_task/paths.h"

#define MAX_FDS 64 // a runtime opens its map as it starts
#define FMODE_WRITE 2

/** Returns how many of the first descriptors' files it has put in @files. */
static size_t read_files(const struct xp_linux_reader *reader, const struct xp_running_task *task,
                         uint64_t *files)
{
	const struct xp_linux_layout *at = &reader->at;
	const uint64_t address = task->words[XP_TASK];
	const uint64_t table = xp_linux_word(reader, xp_linux_word(reader, address, at->task.files),
	                                     at->files.fdt);
	const uint32_t size = xp_linux_u32(reader, table, at->files.max_fds);
	const size_t count = XP_MIN(size, MAX_FDS);

	return xp_task_is_there(reader, task) &&
	                       xp_guest_read(reader->memory, reader->root,
	                                     xp_linux_word(reader, table, at->files.fd), files,
	                                     8 * count)
	               ? count
	               : 0;
}

/** A runtime in a container uses the pid that it sees. */
static char *name_of_map(const struct xp_linux_reader *reader, const struct xp_running_task *task)
{
	const struct xp_linux_layout *at = &reader->at;
	const uint64_t pid =
		xp_linux_word(reader, task->words[XP_TASK_LEADER], at->task.thread_pid);
	const uint64_t level = xp_linux_u32(reader, pid, at->pid.level);

	return xp_format("perf-%u.map",
	                 xp_linux_u32(reader, pid + level * at->pid.upid_size, at->pid.numbers));
}

static bool is_map(const struct xp_linux_reader *reader, uint64_t file, const char *wanted)
{
	XP_AUTO_FREE char *name = xp_linux_u32(reader, file, reader->at.file.mode) & FMODE_WRITE
	                                  ? xp_name_of_file(reader, file)
	                                  : NULL;

	return name && !strcmp(name, wanted);
}

int xp_task_find_perf_map(const struct xp_linux_reader *reader, const struct xp_running_task *task)
{
	XP_AUTO_FREE char *name = name_of_map(reader, task);
	uint64_t files[MAX_FDS], dentries[MAX_FDS];
	const size_t count = read_files(reader, task, files);

	xp_guest_prefetch(reader->memory, reader->root, files, count);
	for (size_t fd = 0; fd < count; fd++)
		dentries[fd] = xp_linux_word(reader, files[fd], reader->at.file.dentry);
	xp_guest_prefetch(reader->memory, reader->root, dentries, count);
	for (size_t fd = 0; fd < count; fd++)
		if (is_map(reader, files[fd], name))
			return (int)fd;
	return -1;
}

uint64_t xp_task_perf_map_pages(const struct xp_linux_reader *reader,
                                const struct xp_running_task *task, int fd)
{
	XP_AUTO_FREE char *name = name_of_map(reader, task);
	uint64_t files[MAX_FDS];

	return (size_t)fd < read_files(reader, task, files) && is_map(reader, files[fd], name)
	               ? xp_linux_word(reader, files[fd], reader->at.file.mapping)
	               : 0;
}

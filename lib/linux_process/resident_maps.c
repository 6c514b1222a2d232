// SPDX-License-Identifier: GPL-3.0-or-later
// A file is known by the guest process's own descriptor, so nothing is held between reads.
#include "lib/linux_process/resident_maps.h"

#include "lib/linux_task/perf_map.h"

/** Binaries come from the memory provider. */
static struct xp_binary *find_binary(void *context, const struct xp_binary_query *query)
{
	(void)context;
	(void)query;
	return NULL;
}

static int open_map(void *context, const struct xp_process *process)
{
	const struct xp_resident_maps *maps = context;

	(void)process;
	return xp_task_find_perf_map(maps->reader, *maps->task);
}

static bool stat_map(void *context, int fd, struct xp_file_status *out)
{
	const struct xp_resident_maps *maps = context;
	const struct xp_linux_reader *reader = maps->reader;
	const uint64_t inode = xp_linux_word(
		reader, xp_task_perf_map_pages(reader, *maps->task, fd), reader->at.inode.host);

	*out = (struct xp_file_status){ .size = xp_linux_word(reader, inode,
		                                              reader->at.inode.size) };
	return inode;
}

static ssize_t read_map(void *context, int fd, void *bytes, size_t size, uint64_t offset)
{
	const struct xp_resident_maps *maps = context;
	const uint64_t pages = xp_task_perf_map_pages(maps->reader, *maps->task, fd);

	return pages ? xp_resident_read(maps->files, pages, bytes, size, offset) : -1;
}

static void close_map(void *context, int fd)
{
	(void)context;
	(void)fd;
}

struct xp_files_provider xp_resident_maps_provider(struct xp_resident_maps *maps)
{
	return (struct xp_files_provider){ .context = maps,
		                           .find_binary = find_binary,
		                           .open_perf_map = open_map,
		                           .stat = stat_map,
		                           .read = read_map,
		                           .close = close_map };
}

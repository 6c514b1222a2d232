// SPDX-License-Identifier: GPL-3.0-or-later
// A file is known by the guest process's own descriptor, so nothing is held between reads.
#include "lib/linux_process/resident_maps.h"

#include "lib/linux_process/hotspot.h"
#include "lib/linux_task/perf_map.h"
#include "lib/linux_task/vma.h"

#define CODE_PAGES 3 // around a sample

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

/** The command line would tell, but that is never read. */
static unsigned int runtime_traits(void *context, const struct xp_process *process,
                                   uint64_t address)
{
	const struct xp_resident_maps *maps = context;
	const uint64_t root = xp_mm_root(maps->reader, *maps->task);
	const uint64_t first = (address / XP_PAGE_BYTES - CODE_PAGES / 2) * XP_PAGE_BYTES;
	XP_AUTO_FREE uint8_t *code = xp_alloc(CODE_PAGES, XP_PAGE_BYTES);
	uint64_t tlb_gen;

	(void)process;
	for (size_t at = 0; root && at < (size_t)CODE_PAGES * XP_PAGE_BYTES; at += XP_PAGE_BYTES)
		xp_guest_read(maps->reader->memory, root, first + at, code + at, XP_PAGE_BYTES);
	return xp_mm_is_alive(maps->reader, *maps->task, &tlb_gen)
	               ? xp_hotspot_traits(code, (size_t)CODE_PAGES * XP_PAGE_BYTES)
	               : XP_RUNTIME_UNDECIDED;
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
		                           .runtime_traits = runtime_traits,
		                           .stat = stat_map,
		                           .read = read_map,
		                           .close = close_map };
}

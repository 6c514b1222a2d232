// SPDX-License-Identifier: GPL-3.0-or-later
// This machine's memory and files, by system calls.
#include "domu-agent/processes/local_providers.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "domu-agent/processes/image_binary.h"
#include "domu-agent/processes/mapped_file.h"
#include "domu-agent/processes/perf_map.h"

#define VDSO "[vdso]"

static bool process_exists(void *context, uint32_t pid)
{
	(void)context;
	return !kill(pid, 0) || errno == EPERM;
}

/** The parser may not read other processes' memory. But every 64-bit one has the same vDSO. */
static struct xp_binary *find_vdso(void *context, const struct xp_binary_query *query)
{
	const struct xp_region *mapping = query->mapping;
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct xp_image *image = NULL;

	(void)context;
	if (!header || mapping->inode || strcmp(mapping->name, VDSO) ||
	    mapping->start <= UINT32_MAX)
		return NULL;
	for (size_t i = 0; i < query->nr_open; i++)
		if (query->open[i] && !strcmp(query->open[i]->path, VDSO))
			return query->open[i];
	XP_AUTO(xp_error)
	error = xp_image_open_memory(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr),
	                             VDSO, &image);

	if (error)
		return NULL;
	struct xp_image_binary *vdso = xp_alloc(1, sizeof(*vdso));

	xp_image_find_debug_file(image, "");
	xp_image_binary_init(vdso, image, header, -1);
	vdso->base.entry = 0; // no thread starts there
	return &vdso->base;
}

static int open_perf_map(void *context, const struct xp_process *process)
{
	(void)context;
	return xp_perf_map_open_current(process);
}

static unsigned int runtime_traits(void *context, const struct xp_process *process,
                                   uint64_t address)
{
	(void)context;
	(void)address;
	return xp_runtime_traits(process);
}

static bool stat_file(void *context, int file, struct xp_file_status *out)
{
	struct stat status;

	(void)context;
	if (fstat(file, &status))
		return false;
	*out = (struct xp_file_status){ .size = status.st_size, .is_deleted = !status.st_nlink };
	return true;
}

static ssize_t read_file(void *context, int file, void *bytes, size_t size, uint64_t offset)
{
	(void)context;
	return pread(file, bytes, size, offset);
}

static void close_file(void *context, int file)
{
	(void)context;
	close(file);
}

static const struct xp_memory_provider memory = {
	.process_exists = process_exists,
	.find_binary = find_vdso,
};

static const struct xp_files_provider files = {
	.find_binary = xp_mapped_file_find,
	.open_perf_map = open_perf_map,
	.runtime_traits = runtime_traits,
	.stat = stat_file,
	.read = read_file,
	.close = close_file,
};

const struct xp_providers xp_local_providers = { .memory = &memory, .files = &files };

// SPDX-License-Identifier: GPL-3.0-or-later
// Finding the file behind a mapping, even in another mount namespace or after its process is gone.
#include "domu-agent/binaries.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "domu-agent/files.h"
#include "domu-agent/place.h"
#include "domu-agent/procfs.h"

#define MAX_BINARIES 256
#define SPARE_BINARIES 32 // for one stack
// A binary that is in use is not closed to save memory, as reading it again costs far more.
#define IDLE_SAMPLES 2048
#define MAX_HEAP_BYTES (44 << 20)
#define MAX_ANCESTORS 8
#define PAGE_BYTES 4096

struct xp_binaries {
	const struct xp_tasks *tasks;
	uint64_t samples;
	size_t count;
	bool has_grown;
	struct xp_binary vdso, slots[MAX_BINARIES + SPARE_BINARIES];
};

struct xp_binaries *xp_binaries_new(const struct xp_tasks *tasks)
{
	struct xp_binaries *binaries = xp_alloc(1, sizeof(*binaries));

	binaries->tasks = tasks;
	return binaries;
}

static void close_binary(struct xp_binary *binary)
{
	if (!binary->id)
		return;
	xp_cfi_drop(&binary->cfi);
	xp_image_drop(&binary->image);
	xp_close(&binary->fd);
	binary->id = 0;
}

void xp_binaries_drop(struct xp_binaries **binaries)
{
	if (!*binaries)
		return;
	close_binary(&(*binaries)->vdso);
	for (size_t i = 0; i < XP_COUNT((*binaries)->slots); i++)
		close_binary(&(*binaries)->slots[i]);
	free(XP_TAKE(*binaries));
}

static size_t heap_bytes(void)
{
	const struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

void xp_binaries_trim(struct xp_binaries *binaries)
{
	const size_t before = binaries->count;

	if (++binaries->samples % IDLE_SAMPLES && !binaries->has_grown)
		return;
	binaries->has_grown = false;
	while (binaries->count > MAX_BINARIES || heap_bytes() > MAX_HEAP_BYTES) {
		struct xp_binary *oldest = NULL;

		for (size_t i = 0; i < XP_COUNT(binaries->slots); i++)
			if (binaries->slots[i].id &&
			    (!oldest || binaries->slots[i].last_used < oldest->last_used))
				oldest = &binaries->slots[i];
		if (!oldest || (binaries->count <= MAX_BINARIES &&
		                oldest->last_used + IDLE_SAMPLES > binaries->samples))
			break;
		close_binary(oldest);
		binaries->count--;
	}
	if (binaries->count < before)
		malloc_trim(0);
}

/** Every 64-bit process has the vDSO that this one has. */
static struct xp_binary *open_vdso(struct xp_binary *vdso)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!vdso->id && header) {
		XP_AUTO(xp_error)
		error = xp_image_open_memory(header,
		                             header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr),
		                             "[vdso]", &vdso->image);

		if (error)
			return NULL;
		*vdso = (struct xp_binary){
			.id = xp_new_space(), .image = vdso->image, .is_64_bit = true, .fd = -1
		};
		xp_image_find_debug_file(vdso->image, "");
	}
	return vdso->id ? vdso : NULL;
}

/** On overlayfs and btrfs, stat() and mappings give one file different numbers. */
static bool maps_as(int fd, const struct xp_region *mapping)
{
	void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	XP_AUTO_STREAM maps = page == MAP_FAILED ? NULL : xp_proc_open("/proc/self/maps");
	XP_AUTO_FREE char *line = NULL;
	struct xp_region ours;
	size_t capacity = 0;
	uint64_t size;
	bool same = false;

	while (maps && getline(&line, &capacity, maps) > 0)
		if (xp_proc_parse_mapping(line, &ours, &size) && ours.start == (uintptr_t)page)
			same = ours.device == mapping->device && ours.inode == mapping->inode;
	if (page != MAP_FAILED)
		munmap(page, PAGE_BYTES);
	return same;
}

/** Takes @path. */
static int open_if_mapped(char *path, const struct xp_region *mapping, struct stat *status)
{
	int fd = xp_open_regular(path, 0, status);

	free(path);
	if (fd >= 0 && !(status->st_dev == mapping->device && status->st_ino == mapping->inode) &&
	    !maps_as(fd, mapping))
		xp_close(&fd);
	return fd;
}

/** The way to a file that was deleted, or never had a name. */
static int open_through_maps(uint32_t pid, const struct xp_region *mapping, struct stat *status)
{
	XP_AUTO_STREAM maps = xp_proc_open("/proc/%u/maps", pid);
	XP_AUTO_FREE char *line = NULL;
	struct xp_region found;
	size_t capacity = 0;
	uint64_t size;

	while (maps && getline(&line, &capacity, maps) > 0)
		if (xp_proc_parse_mapping(line, &found, &size) && found.inode == mapping->inode &&
		    found.device == mapping->device)
			return open_if_mapped(xp_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64,
			                                pid, found.start, found.start + size),
			                      mapping, status);
	return -1;
}

/** *@seen_by is a process below whose root the file is, or 0. Any will do, as the inode decides. */
static int open_mapped(const struct xp_tasks *tasks, const struct xp_process *process,
                       const struct xp_region *mapping, struct stat *status, uint32_t *seen_by)
{
	const uint32_t pid = process->pid;
	const struct xp_process *viewer = process;
	int fd;

	for (int i = 0; viewer && viewer->pid && i < MAX_ANCESTORS; i++) {
		*seen_by = viewer->pid;
		fd = open_if_mapped(xp_format("/proc/%u/root%s", viewer->pid, mapping->name),
		                    mapping, status);
		if (fd >= 0)
			return fd;
		viewer = xp_tasks_process(tasks, viewer->parent);
	}
	*seen_by = 0;
	fd = open_if_mapped(xp_format("%s", mapping->name), mapping, status);
	return fd >= 0 ? fd : open_through_maps(pid, mapping, status);
}

/** If so it holds other code now: it was overwritten, or deleted and its inode used again. */
static bool was_written_since(const struct stat *status, const struct xp_region *mapping)
{
	const int64_t age = xp_file_age_ns(status);

	return mapping->since && age >= 0 && xp_guest_now() - mapping->since > age + XP_NS_PER_MS;
}

static struct xp_binary *find_open(struct xp_binaries *binaries, const struct xp_region *mapping,
                                   struct stat *status)
{
	for (size_t i = 0, seen = 0; seen < binaries->count; i++) {
		struct xp_binary *binary = &binaries->slots[i];

		seen += binary->id != 0;
		if (binary->id && binary->inode == mapping->inode &&
		    binary->device == mapping->device && !fstat(binary->fd, status) &&
		    !memcmp(&status->st_mtim, &binary->written, sizeof(binary->written)))
			return binary;
	}
	return NULL;
}

static struct xp_binary *open_new(struct xp_binaries *binaries, const struct xp_process *process,
                                  const struct xp_region *mapping, struct stat *status)
{
	struct xp_binary *binary = binaries->slots;
	Elf64_Ehdr header;
	uint32_t seen_by;
	XP_AUTO_CLOSE int fd = open_mapped(binaries->tasks, process, mapping, status, &seen_by);

	if (fd < 0 || binaries->count == XP_COUNT(binaries->slots) ||
	    pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG))
		return NULL;
	while (binary->id)
		binary++;
	XP_AUTO(xp_error) error = xp_image_open_fd(fd, mapping->name, &binary->image);
	XP_AUTO_FREE char *root = xp_format("/proc/%u/root", seen_by ?: process->pid);

	if (error)
		return NULL;
	if (!xp_image_has_full_symbols(binary->image) &&
	    !xp_image_find_debug_file(binary->image, root))
		xp_image_find_debug_file(binary->image, "");
	*binary = (struct xp_binary){
		.id = xp_new_space(),
		.image = binary->image,
		.is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64,
		.entry = header.e_entry,
		.last_used = binaries->samples,
		.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
		.device = mapping->device,
		.inode = mapping->inode,
		.written = status->st_mtim,
	};
	binaries->count++;
	binaries->has_grown = true;
	return binary;
}

static struct xp_binary *open_binary(struct xp_binaries *binaries, const struct xp_process *process,
                                     const struct xp_region *mapping)
{
	struct stat status;

	if (!mapping->inode)
		return !strcmp(mapping->name, "[vdso]") && mapping->start > UINT32_MAX
		               ? open_vdso(&binaries->vdso)
		               : NULL;
	struct xp_binary *binary = find_open(binaries, mapping, &status)
	                                   ?: open_new(binaries, process, mapping, &status);

	return binary && !was_written_since(&status, mapping) ? binary : NULL;
}

static __attribute__((noinline)) struct xp_binary *attach_binary(struct xp_binaries *binaries,
                                                                 const struct xp_process *process,
                                                                 struct xp_region *mapping,
                                                                 uint64_t address)
{
	struct xp_binary *binary =
		mapping->is_unusable ? NULL : open_binary(binaries, process, mapping);
	uint64_t linked;

	mapping->is_unusable = !binary;
	if (!binary || !xp_image_address_of_offset(
			       binary->image, address - mapping->start + mapping->offset, &linked))
		return NULL;
	mapping->binary = binary;
	mapping->binary_id = binary->id;
	mapping->bias = address - linked;
	binary->last_used = binaries->samples;
	return binary;
}

struct xp_binary *xp_binaries_find(struct xp_binaries *binaries, const struct xp_process *process,
                                   struct xp_region *mapping, uint64_t address)
{
	struct xp_binary *binary = mapping->binary;

	if (!binary || binary->id != mapping->binary_id)
		return attach_binary(binaries, process, mapping, address);
	binary->last_used = binaries->samples;
	return binary;
}

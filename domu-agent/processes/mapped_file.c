// SPDX-License-Identifier: GPL-3.0-or-later
// The paths that may lead to a mapped file, and the checks that it is the very file.
#include "domu-agent/processes/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "domu-agent/processes/image_binary.h"
#include "domu-agent/processes/proc_scan.h"
#include "domu-agent/system/guest_clock.h"
#include "domu-agent/system/procfs.h"
#include "lib/sandbox/fs.h"

#define MAX_ANCESTORS 8
#define PAGE_BYTES 4096
// An open file keeps its file system from being unmounted. On the root's, it only holds the space
// of a program that was deleted.
#define LINGER_NS (3 * XP_NS_PER_S) // longer than a program's last samples take to be asked about
#define LINGER_ON_ROOT_NS (60 * XP_NS_PER_S)

/** A file's mtime and ctime by xp_guest_now(). They are kept, as in PV a clock is a system call. */
struct file_times {
	uint64_t written, changed;
};

struct mapped_file {
	struct xp_image_binary binary;
	struct stat status; // when it was opened
	dev_t device;       // these two as mappings give them
	uint64_t inode;
	struct file_times times;
	// A look at it serves for all the mappings that were made before.
	struct stat latest;
	uint64_t latest_for;
};

/** On overlayfs and btrfs, stat() and mappings give one file different numbers. */
static bool maps_as(int fd, const struct xp_region *mapping)
{
	void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	XP_AUTO_FCLOSE maps = page == MAP_FAILED ? NULL : xp_proc_open("/proc/self/maps");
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

/** The search for the file behind one mapping. */
struct search {
	const struct xp_binary_query *query;
	struct stat status; // of what was last found
	uint32_t seen_by;   // a process below whose root it is, or 0
};

static bool is_same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool read_status(struct mapped_file *file, const struct xp_tasks *tasks, struct stat *out)
{
	if (!tasks->updated || file->latest_for != tasks->updated) {
		if (fstat(file->binary.fd, &file->latest))
			return false;
		file->latest_for = tasks->updated;
	}
	*out = file->latest;
	return true;
}

/** The open and unchanged file for which stat() gives these numbers, and mappings the search's. */
static struct mapped_file *find_open(struct search *search, dev_t device, uint64_t inode)
{
	const struct xp_binary_query *query = search->query;
	struct stat *now = &search->status;

	for (size_t i = 0; i < query->nr_open; i++) {
		struct xp_image_binary *binary = (struct xp_image_binary *)query->open[i];

		if (!binary || binary->fd < 0)
			continue;
		struct mapped_file *file = (struct mapped_file *)binary;
		const struct stat *then = &file->status;

		// A copy can keep the mtime, and a deletion changes the ctime.
		if (then->st_ino == inode && then->st_dev == device &&
		    file->inode == query->mapping->inode &&
		    file->device == query->mapping->device &&
		    read_status(file, query->tasks, now) &&
		    is_same_time(now->st_mtim, then->st_mtim) &&
		    (is_same_time(now->st_ctim, then->st_ctim) || !now->st_nlink))
			return file;
	}
	return NULL;
}

/** Takes @path. */
static int open_if_mapped(struct search *search, char *path)
{
	const struct xp_region *mapping = search->query->mapping;
	const struct stat *status = &search->status;
	int fd = xp_fs_open_regular(path, 0, &search->status);

	free(path);
	if (fd >= 0 && !(status->st_dev == mapping->device && status->st_ino == mapping->inode) &&
	    !find_open(search, status->st_dev, status->st_ino) && !maps_as(fd, mapping))
		xp_close(&fd);
	return fd;
}

/** Where /proc shows the file, if process @pid maps it now. The caller frees it. */
static char *path_through_maps(uint32_t pid, const struct xp_region *mapping)
{
	XP_AUTO_FCLOSE maps = xp_proc_open("/proc/%u/maps", pid);
	XP_AUTO_FREE char *line = NULL;
	struct xp_region found;
	size_t capacity = 0;
	uint64_t size;

	while (maps && getline(&line, &capacity, maps) > 0)
		if (xp_proc_parse_mapping(line, &found, &size) && found.inode == mapping->inode &&
		    found.device == mapping->device)
			return xp_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid,
			                 found.start, found.start + size);
	return NULL;
}

/** The process itself, and then its ancestors, which outlive it and often share its files. */
static size_t list_ancestors(const struct search *search, uint32_t *pids)
{
	size_t count = 0;

	for (const struct xp_process *process = search->query->process;
	     process && process->pid && count < MAX_ANCESTORS;
	     process = xp_tasks_process(search->query->tasks, process->parent))
		pids[count++] = process->pid;
	return count;
}

/** Any path will do, as the inode is checked. */
static int open_mapped(struct search *search)
{
	const char *name = search->query->mapping->name;
	uint32_t pids[MAX_ANCESTORS];
	const size_t count = list_ancestors(search, pids);
	int fd = -1;

	for (size_t i = 0; i < count; i++) {
		search->seen_by = pids[i];
		fd = open_if_mapped(search, xp_format("/proc/%u/root%s", pids[i], name));
		if (fd >= 0)
			return fd;
	}
	search->seen_by = 0;
	fd = open_if_mapped(search, xp_format("%s", name));
	// It was deleted, or never had a name.
	for (size_t i = 0; fd < 0 && i < count; i++) {
		char *path = path_through_maps(pids[i], search->query->mapping);

		fd = path ? open_if_mapped(search, path) : -1;
	}
	return fd;
}

/** One of a file's times by xp_guest_now(), or 0 if it is in the future or before the boot. */
static uint64_t guest_time_of(struct timespec stamp)
{
	const int64_t now = xp_guest_now(), age = xp_file_age_ns(stamp);

	return age >= 0 && age < now ? now - age : 0;
}

static bool is_after_mapping(uint64_t time, const struct xp_region *mapping)
{
	return mapping->since && time > mapping->since + XP_NS_PER_MS;
}

/** If so it holds other code now: it was overwritten, or deleted and its inode used again. */
static bool was_written_since(const struct search *search, const struct file_times *times)
{
	if (is_after_mapping(times->written, search->query->mapping))
		return true;
	if (!search->status.st_nlink || !is_after_mapping(times->changed, search->query->mapping))
		return false;
	// Either a copy that kept its time, or a mere chmod or rename of what is still running.
	XP_AUTO_FREE char *path =
		path_through_maps(search->query->process->pid, search->query->mapping);

	return !path;
}

static bool is_on_root(const struct stat *status)
{
	struct stat root;

	return !stat("/", &root) && root.st_dev == status->st_dev;
}

static struct xp_binary *open_new(const struct search *search, int fd)
{
	const struct xp_region *mapping = search->query->mapping;
	const struct file_times times = { .written = guest_time_of(search->status.st_mtim),
		                          .changed = guest_time_of(search->status.st_ctim) };
	struct xp_image *image = NULL;
	Elf64_Ehdr header;

	if (was_written_since(search, &times) ||
	    pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG))
		return NULL;
	XP_AUTO(xp_error) error = xp_image_open_fd(fd, mapping->name, &image);
	XP_AUTO_FREE char *root =
		xp_format("/proc/%u/root", search->seen_by ?: search->query->process->pid);

	if (error)
		return NULL;
	if (!xp_image_has_full_symbols(image) && !xp_image_find_debug_file(image, root))
		xp_image_find_debug_file(image, "");
	xp_image_leave_names_on_disk(image);
	struct mapped_file *file = xp_alloc(1, sizeof(*file));

	*file = (struct mapped_file){ .status = search->status,
		                      .device = mapping->device,
		                      .inode = mapping->inode,
		                      .times = times };
	xp_image_binary_init(&file->binary, image, &header, fcntl(fd, F_DUPFD_CLOEXEC, 0));
	file->binary.base.linger_ns = is_on_root(&search->status) ? LINGER_ON_ROOT_NS : LINGER_NS;
	return &file->binary.base;
}

struct xp_binary *xp_mapped_file_find(void *context, const struct xp_binary_query *query)
{
	const struct xp_region *mapping = query->mapping;
	struct search search = { .query = query };

	(void)context;
	if (!mapping->inode)
		return NULL;
	// On btrfs a mapping's numbers repeat in each subvolume, so only stat()'s identify a file.
	struct mapped_file *file = find_open(&search, mapping->device, mapping->inode);

	if (!file) {
		XP_AUTO_CLOSE int fd = open_mapped(&search);

		if (fd < 0)
			return NULL;
		file = find_open(&search, search.status.st_dev, search.status.st_ino);
		if (!file)
			return open_new(&search, fd);
	}
	return was_written_since(&search, &file->times) ? NULL : &file->binary.base;
}

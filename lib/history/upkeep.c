// SPDX-License-Identifier: GPL-3.0-or-later
// Keeping a history readable, and within its bounds.
#include "lib/history/upkeep.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/history/gaps.h"
#include "lib/history/service.h"
#include "lib/recording/format.h"
#include "lib/sandbox/fs.h"

// Older files were closed long ago, and are on the disk.
#define RECENT_FILES 8
// Whatever else fills the disk would take all that we give up, and those minutes tell what it was.
#define RECORDINGS_KEPT_ON_FULL_DISK 60
#define MAX_RESERVE_BYTES (256ULL << 20)
#define RESERVE_PART 20 // of a small disk

struct sized_file {
	struct xp_history_file file;
	uint64_t bytes;
	bool is_closed;   // so its size is final
	bool just_closed; // it is a recording that has yet to be put on the disk
};

struct xp_upkeep {
	const char *directory;
	int fd;
	struct xp_history_bounds bounds;
	XP_ARRAY(struct sized_file) files;
	bool has_said_full;
};

struct xp_error *xp_upkeep_open(const char *directory, struct xp_history_bounds bounds,
                                struct xp_upkeep **out)
{
	XP_AUTO(xp_upkeep) upkeep = xp_alloc(1, sizeof(*upkeep));

	*upkeep = (struct xp_upkeep){ .directory = directory, .bounds = bounds, .fd = -1 };
	if (xp_fs_mkdirs(directory) ||
	    (upkeep->fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return xp_error_remedy(xp_error_os("cannot open %s", directory),
		                       "run this as root");
	if (flock(upkeep->fd, LOCK_EX | LOCK_NB))
		return xp_error_remedy(
			xp_error_new(XP_ERR_BUSY, "another `xenprof serve` keeps %s", directory),
			"end that first, with `systemctl stop xenprof`");
	*out = XP_TAKE(upkeep);
	return NULL;
}

void xp_upkeep_drop(struct xp_upkeep **upkeep)
{
	if (!*upkeep)
		return;
	xp_close(&(*upkeep)->fd);
	free((*upkeep)->files.items);
	free(XP_TAKE(*upkeep));
}

bool xp_history_is_served(const char *directory)
{
	XP_AUTO_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

static void delete_drafts(const struct xp_upkeep *upkeep)
{
	DIR *directory = opendir(upkeep->directory);
	struct xp_history_file file;

	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		const char *rest = xp_history_parse(entry->d_name, &file);
		XP_AUTO_FREE char *path = xp_format("%s/%s", upkeep->directory, entry->d_name);

		if (rest && *rest == '.' && strlen(rest) == strlen(".XXXXXX") &&
		    !xp_history_is_open(path))
			unlink(path);
	}
	if (directory)
		closedir(directory);
}

/** Where the last chunk ends that is whole, or 0 if none is. */
static off_t whole_bytes(int fd)
{
	struct xp_chunk_header header;
	off_t end = 0;

	for (off_t at = sizeof(struct xp_file_header);
	     pread(fd, &header, sizeof(header), at) == sizeof(header) &&
	     header.header_checksum ==
	             xp_checksum(&header, offsetof(struct xp_chunk_header, header_checksum)) &&
	     header.size <= XP_MAX_CHUNK_BYTES;
	     at = end) {
		XP_AUTO_FREE uint8_t *body = xp_alloc(header.size + 1, 1);

		at += sizeof(header);
		if (pread(fd, body, header.size, at) != header.size ||
		    xp_checksum(body, header.size) != header.body_checksum)
			break;
		end = at + header.size;
	}
	return end;
}

/** When power fails, a file may keep its size and have zeros, or nothing, in its last blocks. */
static void repair_recording(const char *path)
{
	XP_AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	struct stat status;

	if (fd < 0 || xp_history_is_open(path) || fstat(fd, &status))
		return;
	const off_t end = whole_bytes(fd);

	if (end && end == status.st_size)
		return;
	xp_say("%s was cut short; %jd of its %jd bytes are whole", path, (intmax_t)end,
	       (intmax_t)status.st_size);
	// Its time tells when its session ended.
	if (!end)
		unlink(path);
	else if (!ftruncate(fd, end))
		futimens(fd, (struct timespec[]){ status.st_atim, status.st_mtim });
}

/** How many of the files are named up to @unix_ns. The rest are from before the clock was set back.
 */
static size_t count_past(const xp_history_files *files, uint64_t unix_ns)
{
	size_t count = files->count;

	while (count && files->items[count - 1].unix_ns > unix_ns)
		count--;
	return count;
}

static bool is_recent(const xp_history_files *files, size_t nr_past, size_t index)
{
	return index + RECENT_FILES >= (index < nr_past ? nr_past : files->count);
}

void xp_upkeep_repair(struct xp_upkeep *upkeep)
{
	XP_AUTO_HISTORY_FILES files = { 0 };
	XP_AUTO(xp_error) error = xp_history_list(upkeep->fd, &files);
	const size_t nr_past = count_past(&files, xp_real_time_ns());

	delete_drafts(upkeep);
	for (size_t i = 0; i < files.count; i++) {
		if (!is_recent(&files, nr_past, i))
			continue;
		XP_AUTO_FREE char *path = xp_history_path(upkeep->directory, files.items[i]);
		struct stat status;

		if (files.items[i].kind == XP_HISTORY_RECORDING)
			repair_recording(path);
		else if (files.items[i].kind == XP_HISTORY_GAP && !stat(path, &status) &&
		         !status.st_size)
			xp_gap_write(upkeep->directory, files.items[i].unix_ns, XP_GAP_FULL_DISK);
	}
}

static void finish_closed(struct xp_upkeep *upkeep, xp_closed_fn *closed)
{
	for (size_t i = 0; i < upkeep->files.count; i++) {
		struct sized_file *sized = &upkeep->files.items[i];

		if (!sized->just_closed)
			continue;
		XP_AUTO_FREE char *path = xp_history_path(upkeep->directory, sized->file);
		XP_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

		sized->just_closed = false;
		if (fd < 0)
			continue;
		fdatasync(fd);
		fsync(upkeep->fd);
		closed(upkeep->directory, sized->file);
	}
}

static struct sized_file measure_file(const struct xp_upkeep *upkeep, struct xp_history_file file)
{
	XP_AUTO_FREE char *path = xp_history_path(upkeep->directory, file);
	const bool is_recording = file.kind == XP_HISTORY_RECORDING;
	struct sized_file sized = { .file = file,
		                    .is_closed = !is_recording || !xp_history_is_open(path) };
	struct stat status;

	sized.just_closed = is_recording && sized.is_closed;
	if (!lstat(path, &status))
		sized.bytes = XP_MAX(status.st_size, status.st_blocks * S_BLKSIZE);
	return sized;
}

/** A week has 20,000 files, so only those that are new or were open are looked at. */
static uint64_t measure(struct xp_upkeep *upkeep, const xp_history_files *files, size_t nr_past)
{
	XP_AUTO_FREE struct sized_file *known = upkeep->files.items;
	const size_t nr_known = upkeep->files.count;
	uint64_t total = 0;

	upkeep->files = (__typeof__(upkeep->files)){ 0 };
	for (size_t i = 0, k = 0; i < files->count; i++) {
		while (k < nr_known && xp_history_order(&known[k].file, &files->items[i]) < 0)
			k++;
		const bool is_known = k < nr_known && known[k].is_closed &&
		                      !xp_history_order(&known[k].file, &files->items[i]);
		struct sized_file sized =
			is_known ? known[k] : measure_file(upkeep, files->items[i]);

		sized.just_closed &= nr_known || is_recent(files, nr_past, i);
		XP_PUSH(&upkeep->files, sized);
		total += sized.bytes;
	}
	return total;
}

/** How many bytes the disk has too few. */
static uint64_t shortage(const struct xp_upkeep *upkeep)
{
	struct statvfs disk;

	if (fstatvfs(upkeep->fd, &disk))
		return 0;
	const uint64_t reserve =
		XP_MIN(MAX_RESERVE_BYTES, (uint64_t)disk.f_blocks * disk.f_frsize / RESERVE_PART);

	return reserve - XP_MIN(reserve, (uint64_t)disk.f_bavail * disk.f_frsize);
}

static void note_shortage(struct xp_upkeep *upkeep, bool is_short)
{
	if (is_short && !upkeep->has_said_full)
		xp_say("the disk of %s is nearly full, so the history gives up all but its last %d "
		       "recordings if it must",
		       upkeep->directory, RECORDINGS_KEPT_ON_FULL_DISK);
	upkeep->has_said_full |= is_short;
}

static void prune(struct xp_upkeep *upkeep, uint64_t total, uint64_t unix_ns, size_t nr_past)
{
	const struct sized_file *files = upkeep->files.items;
	// The open recording may grow by a part, and by one flush more.
	const uint64_t allowed =
		upkeep->bounds.max_bytes / XP_FILES_IN_HISTORY * (XP_FILES_IN_HISTORY - 2);
	const uint64_t oldest_ns = unix_ns - XP_MIN(unix_ns, upkeep->bounds.max_age_ns);
	const uint64_t lacking = shortage(upkeep);
	// If the clock went back far, the files with the earliest names are the newest.
	const size_t first = nr_past < upkeep->files.count / 2 ? nr_past : 0;
	size_t recordings = 0;
	uint64_t freed = 0;

	note_shortage(upkeep, lacking);
	for (size_t i = 0; i < upkeep->files.count; i++)
		recordings += files[i].file.kind == XP_HISTORY_RECORDING;
	// A file lasts until the next begins. So the last one stays, and a summary goes with its
	// own.
	for (size_t i = first, next; i < upkeep->files.count; i = next) {
		for (next = i + 1;
		     next < upkeep->files.count && files[next].file.kind == XP_HISTORY_SUMMARY;)
			next++;
		if (next == upkeep->files.count || !files[i].is_closed ||
		    (total - freed <= allowed && files[next].file.unix_ns > oldest_ns &&
		     (freed >= lacking || recordings <= RECORDINGS_KEPT_ON_FULL_DISK)))
			return;
		for (; i < next; i++) {
			XP_AUTO_FREE char *path = xp_history_path(upkeep->directory, files[i].file);

			if (unlink(path) && errno != ENOENT)
				xp_error_report(xp_error_os("cannot delete %s", path));
			freed += files[i].bytes;
			recordings -= files[i].file.kind == XP_HISTORY_RECORDING;
		}
	}
}

struct xp_error *xp_upkeep_run(struct xp_upkeep *upkeep, uint64_t unix_ns, xp_closed_fn *closed)
{
	XP_AUTO_HISTORY_FILES files = { 0 };
	struct stat status;

	if (!fstat(upkeep->fd, &status) && !status.st_nlink)
		return xp_error_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, "%s was deleted", upkeep->directory),
			"start `xenprof serve` again, as systemd does by itself");
	XP_TRY(xp_history_list(upkeep->fd, &files));
	const size_t nr_past = count_past(&files, unix_ns);

	prune(upkeep, measure(upkeep, &files, nr_past), unix_ns, nr_past);
	finish_closed(upkeep, closed);
	return NULL;
}

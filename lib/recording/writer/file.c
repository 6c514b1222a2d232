// SPDX-License-Identifier: GPL-3.0-or-later
// The file under a writer. It is written under a draft name, and renamed once it can be read.
#include "lib/recording/writer/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/recording/format.h"
#include "lib/sandbox/fs.h"

#define MIN_BOUND_BYTES (64 * 1024)
#define EPOCHS_IN_BOUND 8
// Nothing is drained during a copy, so a larger file is put back only at the end.
#define QUICK_COPY_BYTES (32 * 1024 * 1024)
#define LAST_RESORT "/var/tmp/xenprof.data"

struct xp_writer_file {
	char *path;
	char *draft; // its name until it is published, or NULL
	int fd;
	uint64_t size, max_bytes;
	XP_ARRAY(uint64_t) epoch_offsets;
	uint32_t first_epoch;
	bool has_moved;
	bool is_unlinked; // and is to be put back at the end
};

static struct xp_error *write_failure(const struct xp_writer_file *file)
{
	struct xp_error *error = xp_error_os("cannot write %s", file->path);

	if (error->os_error == ENOSPC || error->os_error == EDQUOT || error->os_error == EFBIG)
		return xp_error_remedy(error, "free some space, or give another file with -o");
	return xp_error_remedy(error, "give -o a file in a directory that you can write to");
}

static struct xp_error *write_all(struct xp_writer_file *file, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t n = TEMP_FAILURE_RETRY(
			write(file->fd, (const char *)bytes + done, size - done));

		if (n < 0) {
			struct xp_error *error = write_failure(file);

			// If this fails too, readers still stop at the last whole chunk.
			(void)!ftruncate(file->fd, file->size);
			return error;
		}
		done += n;
	}
	file->size += size;
	return NULL;
}

/** The lock only tells readers that the session still runs. */
static void mark_running(int fd)
{
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
}

static struct xp_error *open_draft(struct xp_writer_file *file)
{
	const struct xp_file_header header = { XP_FORMAT_MAGIC, XP_FORMAT_VERSION,
		                               ~XP_FORMAT_VERSION };
	XP_AUTO_FREE char *draft = xp_format("%s.XXXXXX", file->path);

	file->size = 0;
	file->fd = xp_fs_mkstemp(draft);
	if (file->fd < 0)
		return write_failure(file);
	file->draft = XP_TAKE(draft);
	mark_running(file->fd);
	return write_all(file, &header, sizeof(header));
}

struct xp_error *xp_writer_file_create(const char *path, uint64_t max_bytes,
                                       struct xp_writer_file **out)
{
	XP_AUTO_FREE char *directory = get_current_dir_name();
	struct stat status;

	if (!strcmp(path, "-"))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "a recording cannot go to standard output"),
			"give -o a name; ./- is one that is called -");
	if (max_bytes && max_bytes < MIN_BOUND_BYTES)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "the size limit is too small"),
		                       "allow at least %d KiB", MIN_BOUND_BYTES / 1024);
	if (!xp_fs_lstat(path, &status) && !S_ISREG(status.st_mode))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s is not a regular file", path),
		                       "give -o the name of a file, not a link or a device");
	XP_AUTO(xp_writer_file) file = xp_alloc(1, sizeof(*file));

	// Messages name the file, and `stop` may show them in another directory.
	file->path = path[0] == '/' || !directory ? xp_format("%s", path)
	                                          : xp_format("%s/%s", directory, path);
	file->max_bytes = max_bytes;
	XP_TRY(open_draft(file));
	*out = XP_TAKE(file);
	return NULL;
}

void xp_writer_file_drop(struct xp_writer_file **file)
{
	if (!*file)
		return;
	if ((*file)->draft)
		xp_fs_unlink((*file)->draft);
	xp_close(&(*file)->fd);
	free((*file)->draft);
	free((*file)->path);
	free((*file)->epoch_offsets.items);
	free(XP_TAKE(*file));
}

static bool copy(int from, off_t start, uint64_t end, int to)
{
	while ((uint64_t)start < end)
		if (TEMP_FAILURE_RETRY(sendfile(to, from, &start, end - start)) <= 0)
			return false;
	return true;
}

/** True too if that cannot be told. */
static bool has_name(int fd, const char *path)
{
	struct stat ours, named;

	if (fstat(fd, &ours) || xp_fs_stat(path, &named))
		return errno != ENOENT && errno != ENOTDIR;
	return ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

/** Takes @path. */
static void set_path(struct xp_writer_file *file, char *path)
{
	file->has_moved |= strcmp(path, file->path) != 0;
	free(file->path);
	file->path = path;
}

/** Go on in a copy at @wanted, or beside the file that has that name. */
static bool put_back(struct xp_writer_file *file, const char *wanted)
{
	XP_AUTO_FREE char *draft = xp_format("%s.XXXXXX", wanted);
	const int fd = xp_fs_mkstemp(draft);

	if (fd < 0)
		return false;
	mark_running(fd);
	if (!copy(file->fd, 0, file->size, fd)) {
		xp_fs_unlink(draft);
		close(fd);
		return false;
	}
	const bool has_wanted_name =
		xp_fs_lstat(wanted, &(struct stat){ 0 }) && !xp_fs_rename(draft, wanted);
	char *path = xp_format("%s", has_wanted_name ? wanted : draft);

	xp_say("%s was deleted or replaced; the whole recording is now in %s", file->path, path);
	close(file->fd);
	file->fd = fd;
	file->is_unlinked = false;
	set_path(file, path);
	return true;
}

/** Whether a published file still has a name. If it was renamed, that becomes its path. */
static bool follow(struct xp_writer_file *file)
{
	if (file->draft || has_name(file->fd, file->path))
		return true;
	XP_AUTO_FREE char *link = xp_format("/proc/%d/fd/%d", getpid(), file->fd);
	XP_AUTO_FREE char *path = xp_fs_realpath(link);

	if (!path || !has_name(file->fd, path))
		return false;
	xp_say("%s was moved; the recording goes on in %s", file->path, path);
	set_path(file, XP_TAKE(path));
	return true;
}

static void keep_named(struct xp_writer_file *file)
{
	if (file->is_unlinked || follow(file) ||
	    (file->size <= QUICK_COPY_BYTES && put_back(file, file->path)))
		return;
	xp_say("%s was deleted or replaced; the recording will be saved again at the end",
	       file->path);
	file->is_unlinked = true;
}

/** Copy the newest epochs to a draft. Keeping half means that each byte is copied about once. */
static struct xp_error *give_up_oldest(struct xp_writer_file *file, size_t room)
{
	uint64_t *offsets = file->epoch_offsets.items;
	const uint64_t end = file->size;
	size_t first = 0;

	while (first + 1 < file->epoch_offsets.count &&
	       end - offsets[first + 1] + room >= file->max_bytes / 2)
		first++;
	const uint64_t dropped = offsets[first] - sizeof(struct xp_file_header);

	if (end - dropped + room > file->max_bytes)
		return xp_error_remedy(
			xp_error_new(XP_ERR_LIMIT,
		                     "the size limit of %s is too small for this host", file->path),
			"allow at least %zu KiB", EPOCHS_IN_BOUND * room / 1024);
	// The copy takes the file's name, which must not be another's by now.
	if (file->is_unlinked)
		XP_TRY(xp_writer_file_save(file));
	XP_AUTO_CLOSE int old = file->fd;

	XP_TRY(open_draft(file));
	if (!copy(old, offsets[first], end, file->fd))
		return write_failure(file);
	file->first_epoch += first;
	file->size = end - dropped;
	file->epoch_offsets.count -= first;
	for (size_t i = 0; i < file->epoch_offsets.count; i++)
		offsets[i] = offsets[i + first] - dropped;
	return NULL;
}

struct xp_error *xp_writer_file_append(struct xp_writer_file *file, const void *chunk, size_t size,
                                       bool starts_epoch)
{
	struct stat status;

	// What `cp` or `>` has destroyed cannot be put back, but the user must hear of it.
	if (!fstat(file->fd, &status) && (uint64_t)status.st_size != file->size)
		return xp_error_remedy(xp_error_new(XP_ERR_SYSTEM,
		                                    "%s has been overwritten by another program",
		                                    file->path),
		                       "record again, to a file that nothing else writes");
	keep_named(file);
	if (file->max_bytes && starts_epoch)
		XP_PUSH(&file->epoch_offsets, file->size);
	if (file->max_bytes && file->size + size > file->max_bytes)
		XP_TRY(give_up_oldest(file, size));
	return write_all(file, chunk, size);
}

struct xp_error *xp_writer_file_publish(struct xp_writer_file *file)
{
	if (!file->draft)
		return NULL;
	if (xp_fs_rename(file->draft, file->path))
		return write_failure(file);
	free(XP_TAKE(file->draft));
	return NULL;
}

bool xp_writer_file_wants_epoch(const struct xp_writer_file *file)
{
	return file->max_bytes &&
	       file->size - file->epoch_offsets.items[file->epoch_offsets.count - 1] >=
	               file->max_bytes / EPOCHS_IN_BOUND;
}

uint32_t xp_writer_file_first_epoch(const struct xp_writer_file *file)
{
	return file->first_epoch;
}

const char *xp_writer_file_moved_to(const struct xp_writer_file *file)
{
	return file->has_moved ? file->path : NULL;
}

struct xp_error *xp_writer_file_save(struct xp_writer_file *file)
{
	if (!follow(file) && !put_back(file, file->path) && !put_back(file, LAST_RESORT))
		return xp_error_remedy(xp_error_os("%s was deleted, and cannot be saved there "
		                                   "again or as " LAST_RESORT,
		                                   file->path),
		                       "free some space, and record again");
	return file->fd >= 0 && fdatasync(file->fd) ? write_failure(file) : NULL;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// The file under a writer. It is written under a draft name, and renamed once it can be read.
#include "lib/writer_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/format.h"

#define MIN_BOUND_BYTES (64 * 1024)
#define EPOCHS_IN_BOUND 8

struct xp_writer_file {
	char *path;
	char *draft; // its name until it is published, or NULL
	int fd;
	uint64_t size, max_bytes;
	XP_ARRAY(uint64_t) epoch_offsets;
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

static struct xp_error *open_draft(struct xp_writer_file *file)
{
	const struct xp_file_header header = { XP_FORMAT_MAGIC, XP_FORMAT_VERSION,
		                               ~XP_FORMAT_VERSION };
	XP_AUTO_FREE char *draft = xp_format("%s.XXXXXX", file->path);

	file->size = 0;
	file->fd = mkostemp(draft, O_CLOEXEC);
	if (file->fd < 0)
		return write_failure(file);
	file->draft = XP_TAKE(draft);
	// The lock only tells readers that the session still runs.
	fcntl(file->fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
	return write_all(file, &header, sizeof(header));
}

struct xp_error *xp_writer_file_create(const char *path, uint64_t max_bytes,
                                       struct xp_writer_file **out)
{
	XP_AUTO_FREE char *directory = get_current_dir_name();
	struct stat status;

	if (max_bytes && max_bytes < MIN_BOUND_BYTES)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "the size limit is too small"),
		                       "allow at least %d KiB", MIN_BOUND_BYTES / 1024);
	if (!lstat(path, &status) && !S_ISREG(status.st_mode))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s is not a regular file", path),
		                       "give -o the name of a file, not a link or a device");
	XP_AUTO(xp_writer_file) file = xp_alloc(1, sizeof(*file));

	// A detached session leaves its directory.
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
		unlink((*file)->draft);
	xp_close(&(*file)->fd);
	free((*file)->draft);
	free((*file)->path);
	free((*file)->epoch_offsets.items);
	free(XP_TAKE(*file));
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
	XP_AUTO_CLOSE int old = file->fd;

	XP_TRY(open_draft(file));
	for (off_t from = offsets[first]; (uint64_t)from < end;)
		if (TEMP_FAILURE_RETRY(sendfile(file->fd, old, &from, end - from)) <= 0)
			return write_failure(file);
	file->size = end - dropped;
	file->epoch_offsets.count -= first;
	for (size_t i = 0; i < file->epoch_offsets.count; i++)
		offsets[i] = offsets[i + first] - dropped;
	return NULL;
}

struct xp_error *xp_writer_file_append(struct xp_writer_file *file, const void *chunk, size_t size,
                                       bool starts_epoch)
{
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
	if (rename(file->draft, file->path))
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

struct xp_error *xp_writer_file_sync(struct xp_writer_file *file)
{
	return fdatasync(file->fd) ? write_failure(file) : NULL;
}

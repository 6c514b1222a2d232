// SPDX-License-Identifier: GPL-3.0-or-later
// Knowing a perf.data file, and mending a copy of one that was cut short. Only sizes and losses
// are parsed. The layout is that of Linux's tools/perf/Documentation/perf.data-file-format.txt.
#include "pp/perf_data/file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAGIC "PERFILE2"
#define SWAPPED_MAGIC "2ELIFREP"
#define MAGIC_BYTES 8
#define COPY_BYTES (1 << 20)
#define MISC_DROPPED_BY_FILTER (1 << 15) // samples that were not wanted, and so are no loss

struct section {
	uint64_t offset, size;
};

/** What `perf record -o -` writes ends after @size. */
struct header {
	char magic[MAGIC_BYTES];
	uint64_t size, attr_size;
	struct section attrs, data, event_types;
	uint64_t features[4]; // a bit for each section that follows the data
};

static ssize_t peek(int fd, char *bytes, size_t size)
{
	const off_t offset = lseek(fd, 0, SEEK_CUR);
	int ends[2];

	if (offset >= 0)
		return pread(fd, bytes, size, offset);
	if (pipe2(ends, O_CLOEXEC))
		return -1;
	XP_AUTO_CLOSE int out = ends[0], in = ends[1];

	return tee(fd, in, size, 0) > 0 ? read(out, bytes, size) : -1;
}

bool xp_is_perf_data(int fd)
{
	char magic[MAGIC_BYTES];

	if (peek(fd, magic, sizeof(magic)) != sizeof(magic))
		return false;
	return !memcmp(magic, MAGIC, sizeof(magic)) || !memcmp(magic, SWAPPED_MAGIC, sizeof(magic));
}

static struct xp_error *cannot_copy(const char *name)
{
	return xp_error_remedy(xp_error_os("cannot copy %s to %s", name, g_get_tmp_dir()),
	                       "set TMPDIR to a directory with room for it");
}

static struct xp_error *make_copy(struct xp_perf_data *data, const char *name)
{
	XP_AUTO_FREE char *block = xp_alloc(COPY_BYTES, 1);
	XP_AUTO_CLOSE int original = data->fd;
	g_autofree char *path = NULL;

	data->is_copy = true;
	data->fd = g_file_open_tmp("xenprof-XXXXXX", &path, NULL);
	if (data->fd < 0 || unlink(path))
		return cannot_copy(name);
	// Measuring may have moved a file. A pipe stays where it is.
	lseek(original, 0, SEEK_SET);
	for (ssize_t size; (size = read(original, block, COPY_BYTES));) {
		// A short write sets none.
		errno = size < 0 ? errno : ENOSPC;
		if (size < 0 || write(data->fd, block, size) != size)
			return cannot_copy(name);
	}
	return NULL;
}

/**
 * The size of the whole records that start at @offset. It also adds up the totals of lost samples,
 * which perf writes as it ends but does not print.
 */
static uint64_t measure_records(struct xp_perf_data *data, uint64_t offset, uint64_t end)
{
	FILE *in = fdopen(dup(data->fd), "r");
	struct perf_event_header record;
	uint64_t at = offset, lost;

	while (in && !fseeko(in, (off_t)at, SEEK_SET) && fread(&record, sizeof(record), 1, in) &&
	       record.size >= sizeof(record) && at + record.size <= end) {
		if (record.type == PERF_RECORD_LOST_SAMPLES &&
		    !(record.misc & MISC_DROPPED_BY_FILTER) && fread(&lost, sizeof(lost), 1, in))
			data->lost += XP_MIN(lost, UINT32_MAX);
		at += record.size;
	}
	if (in)
		fclose(in);
	return at - offset;
}

/** Drop the features from the first that is not whole before @end. Returns whether there was one.
 */
static bool drop_cut_features(int fd, struct header *header, uint64_t end)
{
	uint64_t at = header->data.offset + header->data.size;
	bool is_cut = false;

	for (size_t i = 0; i < XP_COUNT(header->features); i++)
		for (uint64_t bit = 1; bit; bit <<= 1) {
			struct section section;

			if (!(header->features[i] & bit))
				continue;
			is_cut = is_cut ||
			         pread(fd, &section, sizeof(section), (off_t)at) !=
			                 sizeof(section) ||
			         section.offset > end || section.size > end - section.offset;
			at += sizeof(section);
			if (is_cut)
				header->features[i] &= ~bit;
		}
	return is_cut;
}

/** perf gives the size of the data as it ends, and writes the features after them. */
static struct xp_error *mend(struct xp_perf_data *data, const char *name)
{
	struct header header = { 0 };
	struct stat status;

	if (fstat(data->fd, &status) || pread(data->fd, &header, sizeof(header), 0) < 0)
		return xp_error_os("cannot read %s", name);
	const uint64_t end = status.st_size;

	if (memcmp(header.magic, MAGIC, MAGIC_BYTES))
		return NULL;
	if (header.size && header.size != sizeof(header)) {
		measure_records(data, header.size, end);
		return NULL;
	}
	if (end <= sizeof(header) || header.data.offset >= end)
		return xp_error_remedy(
			xp_error_new(XP_ERR_MALFORMED, "%s ends before its first sample", name),
			"copy it again, or record again");
	data->is_cut = !header.data.size || header.data.size > end - header.data.offset;
	const uint64_t whole_size =
		measure_records(data, header.data.offset,
	                        data->is_cut ? end : header.data.offset + header.data.size);

	if (!drop_cut_features(data->fd, &header, data->is_cut ? 0 : end) && !data->is_cut)
		return NULL;
	if (data->is_cut)
		header.data.size = whole_size;
	if (!data->is_copy)
		XP_TRY(make_copy(data, name));
	return pwrite(data->fd, &header, sizeof(header), 0) < 0 ? cannot_copy(name) : NULL;
}

struct xp_error *xp_perf_data_prepare(int fd, const char *name, struct xp_perf_data *out)
{
	struct statfs system;
	struct stat status;

	*out = (struct xp_perf_data){ .fd = fd };
	if (fd < 0 || fstat(fd, &status) || fstatfs(fd, &system))
		return xp_error_os("cannot open %s", name);
	// This is perf's own rule, which a copy must not get round.
	if (system.f_type != PIPEFS_MAGIC && status.st_uid && status.st_uid != geteuid())
		return xp_error_remedy(
			xp_error_new(XP_ERR_UNSUPPORTED,
		                     "%s is another user's, and perf reads only yours and root's",
		                     name),
			"run this as its owner; or if you trust it, import a copy");
	if (S_ISDIR(status.st_mode))
		return NULL;
	if (!S_ISREG(status.st_mode))
		XP_TRY(make_copy(out, name));
	return mend(out, name);
}

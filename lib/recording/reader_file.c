// SPDX-License-Identifier: GPL-3.0-or-later
// The file under a reader: checks its header and its chunks, and yields their records.
#include "lib/recording/reader_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/sandbox/fs.h"

#define RECORD_AGAIN "record again, or take a new copy of the file"
#define PEEKED_BYTES 256
#define READ_WITH_NEWER "read it with the xenprof that recorded it, or a newer one"

const char xp_needs_newer_reader[] =
	"a kind of record, or an architecture, that this xenprof does not know";

static struct xp_error *damaged(const struct xp_reader_file *file, uint64_t offset, const char *why)
{
	struct xp_error *error = xp_error_new(
		XP_ERR_MALFORMED, "%s is damaged at byte %" PRIu64 ": %s", file->path, offset, why);

	if (offset <= sizeof(struct xp_file_header))
		return xp_error_remedy(error, RECORD_AGAIN);
	return xp_error_remedy(error, "`head -c %" PRIu64 "` of it gives the part that can be read",
	                       offset);
}

static struct xp_error *read_at(const struct xp_reader_file *file, uint64_t offset, void *bytes,
                                size_t size)
{
	const ssize_t n = TEMP_FAILURE_RETRY(pread(file->fd, bytes, size, offset));

	if (n < 0)
		return xp_error_remedy(xp_error_os("cannot read %s", file->path), RECORD_AGAIN);
	return (size_t)n == size ? NULL : damaged(file, offset, "it shrank while it was read");
}

static struct xp_error *check_header(struct xp_reader_file *file)
{
	struct xp_file_header header = { 0 };
	const size_t size = XP_MIN(file->size, sizeof(header));

	XP_TRY(read_at(file, 0, &header, size));
	if (memcmp(header.magic, XP_FORMAT_MAGIC, XP_MIN(size, sizeof(header.magic))))
		return xp_error_remedy(
			xp_error_new(XP_ERR_MALFORMED, "%s is not a xenprof recording", file->path),
			"make one with `xenprof record`, or from a perf.data or folded stacks with "
			"`xenprof import`");
	if (size < sizeof(header))
		return NULL;
	if (!header.version || header.version != ~header.inverted_version)
		return damaged(file, 0, "its version makes no sense");
	if (header.version > XP_FORMAT_VERSION)
		return xp_error_remedy(xp_error_new(XP_ERR_UNSUPPORTED,
		                                    "%s has format version %u, and this xenprof "
		                                    "reads up to version %u",
		                                    file->path, header.version, XP_FORMAT_VERSION),
		                       READ_WITH_NEWER);
	file->version = header.version;
	return NULL;
}

struct xp_error *xp_reader_file_open(const char *path, struct xp_reader_file *file)
{
	struct flock lock = { .l_type = F_RDLCK };
	struct stat status;

	file->path = xp_format("%s", path);
	file->fd = xp_fs_open(path, O_RDONLY | O_NONBLOCK);
	if (file->fd < 0 || fstat(file->fd, &status)) {
		struct xp_error *error = xp_error_os("cannot open %s", path);

		if (error->os_error == EACCES)
			return xp_error_remedy(error,
			                       "recordings are private: use sudo, or chown it");
		return xp_error_remedy(error,
		                       "name a recording, or make one with `xenprof record`");
	}
	if (!S_ISREG(status.st_mode))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s is not a regular file", path),
		                       "name the file that holds the recording");
	file->size = status.st_size;
	file->is_locked = !fcntl(file->fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
	return check_header(file);
}

static void find_index(struct xp_reader_file *file, struct xp_cursor in, struct xp_chunk_start *out)
{
	const uint8_t *start = in.next;
	struct xp_record record;

	file->codec.skipped = 0;
	if (file->version == 1 || in.next == in.end || *in.next != XP_RECORD_INDEX ||
	    xp_decode_record(&file->codec, &in, &record) != XP_DECODED)
		return;
	memcpy(&out->index, record.rows, sizeof(out->index));
	out->index_size = in.next - start;
	out->has_index = out->index.checksum == xp_index_checksum(&out->index) &&
	                 out->index.definitions_size <= out->header.size - out->index_size;
}

struct xp_error *xp_reader_file_peek(struct xp_reader_file *file, uint64_t offset,
                                     struct xp_chunk_start *out)
{
	struct xp_chunk_header *header = &out->header;
	const uint64_t left = file->size - XP_MIN(offset, file->size);
	uint8_t bytes[sizeof(*header) + PEEKED_BYTES];
	const uint8_t *body = bytes + sizeof(*header);

	*out = (struct xp_chunk_start){ .offset = offset };
	if (left < sizeof(*header))
		return NULL;
	XP_TRY(read_at(file, offset, bytes, XP_MIN(sizeof(bytes), left)));
	memcpy(header, bytes, sizeof(*header));
	if (header->header_checksum !=
	    xp_checksum(header, offsetof(struct xp_chunk_header, header_checksum)))
		return damaged(file, offset, "a chunk's header fails its checksum");
	if (header->size > XP_MAX_CHUNK_BYTES)
		return damaged(file, offset, "a chunk is larger than the limit");
	out->is_whole = sizeof(*header) + header->size <= left;
	if (out->is_whole)
		find_index(file,
		           (struct xp_cursor){ body, body + XP_MIN(header->size, PEEKED_BYTES) },
		           out);
	return NULL;
}

static struct xp_error *read_body(struct xp_reader_file *file, const struct xp_chunk_start *chunk,
                                  bool only_definitions, struct xp_bytes *body)
{
	const bool is_part = only_definitions && chunk->has_index;
	const uint32_t size = is_part ? chunk->index.definitions_size : chunk->header.size;

	body->array.count = 0;
	XP_RESERVE(&body->array, (size_t)size + 1);
	body->array.count = size;
	XP_TRY(read_at(file,
	               chunk->offset + sizeof(chunk->header) + (is_part ? chunk->index_size : 0),
	               body->array.items, size));
	if (xp_checksum(body->array.items, size) !=
	    (is_part ? chunk->index.definitions_checksum : chunk->header.body_checksum))
		return damaged(file, chunk->offset, "a chunk fails its checksum");
	return NULL;
}

static void clear_bytes(struct xp_bytes *bytes)
{
	free(bytes->array.items);
}

struct xp_error *xp_reader_file_end_at_damage(struct xp_reader_file *file)
{
	__attribute__((cleanup(clear_bytes))) struct xp_bytes body = { 0 };
	struct xp_chunk_start chunk;

	for (uint64_t offset = sizeof(struct xp_file_header);;
	     offset += sizeof(chunk.header) + chunk.header.size) {
		XP_AUTO(xp_error) error = xp_reader_file_peek(file, offset, &chunk);

		if (!error && chunk.is_whole)
			error = read_body(file, &chunk, false, &body);
		if (error && error->code != XP_ERR_MALFORMED)
			return XP_TAKE(error);
		if (error)
			file->size = offset;
		if (error || !chunk.is_whole)
			return NULL;
	}
}

static const char *scan_chunk(struct xp_codec *codec, const struct xp_chunk_header *header,
                              const struct xp_bytes *body, xp_record_callback *callback,
                              void *context)
{
	struct xp_cursor in = { body->array.items, body->array.items + body->array.count };
	uint64_t row_bytes = 0;
	const char *fault = NULL;

	while (!fault && in.next < in.end) {
		struct xp_record record;
		const enum xp_decoding result = xp_decode_record(codec, &in, &record);

		if (result == XP_NEEDED_RECORD)
			return xp_needs_newer_reader;
		if (result != XP_DECODED)
			return "a record is malformed";
		row_bytes += record.count * record.row_size;
		if (row_bytes > (uint64_t)header->size * XP_MAX_EXPANSION)
			return "a chunk expands past the limit";
		if (record.type != XP_RECORD_PADDING)
			fault = callback(context, header->epoch, &record);
	}
	return fault;
}

struct xp_error *xp_reader_file_scan(struct xp_reader_file *file, const struct xp_scan *scan,
                                     xp_record_callback *callback, void *context)
{
	__attribute__((cleanup(clear_bytes))) struct xp_bytes body = { 0 };
	struct xp_chunk_start chunk;

	for (uint64_t offset = scan->from; offset < scan->to;
	     offset += sizeof(chunk.header) + chunk.header.size) {
		XP_TRY(xp_reader_file_peek(file, offset, &chunk));
		if (!chunk.is_whole)
			break;
		XP_TRY(read_body(file, &chunk, scan->only_definitions, &body));
		file->codec.reads_version_1 = file->version == 1;
		file->codec.skipped = scan->skipped;
		const char *fault =
			scan_chunk(&file->codec, &chunk.header, &body, callback, context);

		if (fault == xp_needs_newer_reader)
			return xp_error_remedy(
				xp_error_new(XP_ERR_UNSUPPORTED, "%s has %s", file->path, fault),
				READ_WITH_NEWER);
		if (fault)
			return damaged(file, offset, fault);
	}
	return NULL;
}

void xp_reader_file_close(struct xp_reader_file *file)
{
	xp_close(&file->fd);
	xp_codec_clear(&file->codec);
	free(XP_TAKE(file->path));
}

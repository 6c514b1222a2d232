// SPDX-License-Identifier: GPL-3.0-or-later
// Getting at what is inside a vmlinuz or a compressed file.
#include "lib/image/unpack.h"

#include <archive.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BLOCK_BYTES (256 * 1024)
#define SETUP_HEADER_OFFSET 0x1f1
#define SECTOR_BYTES 512

/** The fields that are needed of x86's boot protocol. Only x86's own headers declare it. */
struct __attribute__((packed)) setup_header {
	uint8_t setup_sects, before_header[16];
	uint32_t header;
	uint16_t version;
	uint8_t before_payload[64];
	uint32_t payload_offset, payload_length;
};

_Static_assert(SETUP_HEADER_OFFSET + offsetof(struct setup_header, payload_offset) == 0x248,
               "as the boot protocol has it");

struct input {
	int fd;
	uint64_t offset, end;
	char block[BLOCK_BYTES];
};

/** If the input is a bzImage, narrow it to the compressed kernel. */
static bool find_payload(struct input *input)
{
	struct setup_header header;
	uint8_t first = 0;

	if (pread(input->fd, &header, sizeof(header), SETUP_HEADER_OFFSET) != sizeof(header) ||
	    memcmp(&header.header, "HdrS", 4) || header.version < 0x208)
		return false;
	input->offset = ((header.setup_sects ? header.setup_sects : 4) + 1ULL) * SECTOR_BYTES +
	                header.payload_offset;
	input->end = input->offset + header.payload_length;
	// The last four bytes are the unpacked size, which only gzip counts as its own.
	if (pread(input->fd, &first, 1, input->offset) == 1 && first != 0x1f)
		input->end -= XP_MIN(4, header.payload_length);
	return true;
}

static la_ssize_t read_input(struct archive *archive, void *context, const void **bytes)
{
	struct input *input = context;
	const ssize_t size = pread(input->fd, input->block,
	                           XP_MIN(BLOCK_BYTES, input->end - input->offset), input->offset);

	(void)archive;
	input->offset += XP_MAX(size, 0);
	*bytes = input->block;
	return size;
}

static struct xp_error *damaged(struct archive *archive)
{
	const char *why = archive_error_string(archive);

	return xp_error_new(XP_ERR_MALFORMED, "cannot decompress it: %s", why ? why : "cut short");
}

static struct xp_error *copy_out(struct archive *archive, int fd)
{
	for (size_t total = 0;;) {
		const void *bytes;
		size_t size;
		la_int64_t offset;
		const int status = archive_read_data_block(archive, &bytes, &size, &offset);

		if (status == ARCHIVE_EOF)
			return NULL;
		if (status != ARCHIVE_OK)
			return damaged(archive);
		total += size;
		if (total > XP_MAX_IMAGE_BYTES / 4)
			return xp_error_remedy(xp_error_new(XP_ERR_LIMIT,
			                                    "it unpacks to over %d MiB",
			                                    XP_MAX_IMAGE_BYTES / 4 >> 20),
			                       "decompress it first");
		if (write(fd, bytes, size) != (ssize_t)size)
			return xp_error_os("cannot hold it in memory");
	}
}

static struct xp_error *unpack(struct archive *archive, int *fd)
{
	XP_AUTO_FREE struct input *input = xp_alloc(1, sizeof(*input));
	struct archive_entry *entry;

	input->fd = *fd;
	input->end = INT64_MAX;
	const bool is_vmlinuz = find_payload(input);

	if (archive_read_open(archive, input, NULL, read_input, NULL) != ARCHIVE_OK)
		return damaged(archive);
	if (archive_filter_code(archive, 0) == ARCHIVE_FILTER_NONE)
		return is_vmlinuz ? xp_error_new(XP_ERR_MALFORMED,
		                                 "it is a vmlinuz, but cut short or compressed in "
		                                 "an unknown way")
		                  : NULL;
	if (archive_read_next_header(archive, &entry) != ARCHIVE_OK)
		return damaged(archive);
	*fd = memfd_create("image", MFD_CLOEXEC);
	struct xp_error *error =
		*fd < 0 ? xp_error_os("cannot hold it in memory") : copy_out(archive, *fd);

	close(input->fd);
	return error;
}

struct xp_error *xp_image_unpack(int *fd)
{
	struct archive *archive = archive_read_new();

	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_bzip2(archive);
	archive_read_support_filter_lzma(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_lzop(archive);
	archive_read_support_filter_lz4(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_format_raw(archive);
	archive_read_support_format_empty(archive);
	struct xp_error *error = unpack(archive, fd);

	archive_read_free(archive);
	return error;
}

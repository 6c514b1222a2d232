// SPDX-License-Identifier: GPL-3.0-or-later
// The file under a reader: checks its header and its chunks, and yields their records.
#pragma once

#include "lib/recording/format.h"
#include "lib/util/error.h"

/** Gets each record, with its chunk's epoch. Returns what is wrong with the record, or NULL. */
typedef const char *xp_record_callback(void *context, uint32_t epoch,
                                       const struct xp_record *record);

struct xp_reader_file {
	char *path;
	int fd;
	uint64_t size; // when it was opened
	uint32_t version;
	bool is_locked;
	struct xp_codec codec;
};

/** Which chunks to read, and what of them. */
struct xp_scan {
	uint64_t from, to; // the offset of a chunk, and one that no chunk read starts at or after
	uint32_t skipped;  // as in struct xp_codec
	bool only_definitions;
};

#define XP_WHOLE_FILE ((struct xp_scan){ .from = sizeof(struct xp_file_header), .to = UINT64_MAX })

struct xp_chunk_start {
	uint64_t offset;
	bool is_whole, has_index; // the file may end before the chunk does
	struct xp_chunk_header header;
	struct xp_stored_index index;
	uint32_t index_size; // of its record
};

/** The fault of a record that only a later reader understands. The file is not damaged. */
extern const char xp_needs_newer_reader[];

/** Whether or not this fails, the caller then calls xp_reader_file_close(). */
XP_RESULT xp_reader_file_open(const char *path, struct xp_reader_file *file);
/** Take the file to end before the first chunk that fails a checksum. */
XP_RESULT xp_reader_file_end_at_damage(struct xp_reader_file *file);
/** Read the first bytes of the chunk at @offset. */
XP_RESULT xp_reader_file_peek(struct xp_reader_file *file, uint64_t offset,
                              struct xp_chunk_start *out);
/** Yield the records of whole chunks. */
XP_RESULT xp_reader_file_scan(struct xp_reader_file *file, const struct xp_scan *scan,
                              xp_record_callback *callback, void *context);
void xp_reader_file_close(struct xp_reader_file *file);

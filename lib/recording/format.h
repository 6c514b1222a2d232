// SPDX-License-Identifier: GPL-3.0-or-later
// The bytes of a recording, as docs/internals/format.md gives them. For the writer and the reader
// alone.
#pragma once

#define ZSTD_STATIC_LINKING_ONLY // for the number of a parameter, and no function
#include <zstd.h>

#include "lib/recording/recording.h"

#define XP_FORMAT_MAGIC "XENPROF"
#define XP_FORMAT_VERSION 2

#define XP_MAX_CHUNK_BYTES (256 * 1024 * 1024)
#define XP_MAX_RECORD_ROWS 65536
#define XP_MAX_COLUMN_BYTES (1024 * 1024)
// A chunk's rows take at most this many times its size in memory. The writer pads it to suit.
#define XP_MAX_EXPANSION 256
#define XP_MAX_DOMAIN_ID (1024 * 1024)

struct xp_file_header {
	char magic[8];
	uint32_t version;
	uint32_t inverted_version; // tells a newer file from a damaged one
};

struct xp_chunk_header {
	uint32_t size; // of the body
	uint32_t epoch;
	uint32_t body_checksum;
	uint32_t header_checksum; // of the three above: tells a wrong size from a cut file
};

enum xp_record_type {
	XP_RECORD_PADDING,
	XP_RECORD_TEXT,
	XP_RECORD_SESSION,
	XP_RECORD_DOMAINS,
	XP_RECORD_FRAMES,
	XP_RECORD_STACKS,
	XP_RECORD_THREADS,
	XP_RECORD_SITES,
	XP_RECORD_BASELINE,
	XP_RECORD_TOTALS,
	XP_RECORD_VCPUS,
	XP_RECORD_SAMPLES,
	XP_RECORD_END,
	XP_RECORD_STINTS,
	XP_RECORD_WAITS,
	XP_RECORD_SPAN,
	XP_RECORD_OFF_CPU = 17,
	XP_RECORD_INDEX = 20,
	XP_RECORD_SUMS,
	XP_NR_RECORD_TYPES,
	XP_FIRST_NEEDED_RECORD = 128 // a reader may step over an unknown type below this
};

#define XP_RECORD_BIT(type) (1U << (type))
#define XP_SCHEDULE_RECORDS                                                                        \
	(XP_RECORD_BIT(XP_RECORD_STINTS) | XP_RECORD_BIT(XP_RECORD_WAITS) |                        \
	 XP_RECORD_BIT(XP_RECORD_SPAN))
_Static_assert(XP_NR_RECORD_TYPES <= 32, "a set of types must fit 32 bits");

/** The first record of a chunk. With it, a reader can pass the chunk over. */
struct xp_stored_index {
	uint32_t checksum; // of the fields below
	uint32_t flags;
	// The records of types 1 to 7 come next, and can be read without the rest.
	uint32_t definitions_size, definitions_checksum;
	uint64_t nr_samples, first_sample_ns, last_sample_ns;
	uint64_t clock_offset_ns; // as in struct xp_clock_step, or 0
	struct xp_totals totals;  // the last so far
};

#define XP_CHUNK_HAS_SESSION 1
#define XP_CHUNK_HAS_ALL_VCPUS 2  // as they stood at its start
#define XP_CHUNK_HAS_LATE_NAMES 4 // perhaps
#define XP_CHUNK_OF_HOST 8        // the recording has Xen's accounting
#define XP_CHUNK_IS_LAST 16

enum {
	XP_HOST,
	XP_XEN_VERSION,
	XP_CPU_MODEL,
	XP_SOURCE,
	XP_SOURCE_REASON,
	XP_FIRST_EVENT_NAME
};

struct xp_stored_session {
	uint32_t strings[XP_FIRST_EVENT_NAME + XENPROF_MAX_EVENTS];
	uint32_t nr_cpus, cpu_khz;
	uint16_t stacks, nr_events;
	uint64_t start_ns, start_unix_ns;
	uint64_t periods[XENPROF_MAX_EVENTS], periods_ns[XENPROF_MAX_EVENTS];
	uint64_t architecture, traits;
};

enum {
	XP_DOMAIN_NAME,
	XP_DOMAIN_TYPE,
	XP_DOMAIN_NOTE,
	XP_NR_DOMAIN_STRINGS
};

struct xp_stored_domain {
	uint32_t strings[XP_NR_DOMAIN_STRINGS];
	uint32_t id, owner;
	uint16_t domid, mode;
	uint8_t uuid[16];
	uint64_t start_ns, end_ns;
	struct xp_fingerprint kernel;
	uint32_t look, flags;
};

// A private domain is stored as unlisted, which is what it is to a reader that knows no flags.
#define XP_STORED_PRIVATE 1
#define XP_STORED_UNUSED_AGENT 2

_Static_assert(sizeof(struct xp_stored_session) == 144 && sizeof(struct xp_stored_domain) == 424,
               "stored rows must have no padding");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "rows are stored as they lie in memory");

struct xp_bytes {
	XP_ARRAY(uint8_t) array;
	size_t row_bytes; // what the records in it expand to
};

struct xp_cursor {
	const uint8_t *next, *end;
};

/** Working memory for coding records. All zeros is ready. */
struct xp_codec {
	bool reads_version_1;
	uint32_t skipped; // a bit for each type whose records get a count, but no rows
	ZSTD_CCtx *compressor;
	ZSTD_DCtx *decompressor;
	uint8_t *column;
	void *rows;
};

struct xp_record {
	enum xp_record_type type;
	void *rows; // valid until the next record is decoded
	size_t count;
	size_t row_size;  // without the fields that the file lacks, which are 0 in the rows
	bool is_extended; // the file's rows have more fields than we know
};

enum xp_decoding {
	XP_DECODED,
	XP_MALFORMED_RECORD,
	XP_NEEDED_RECORD, // of a type that we do not know
};

uint32_t xp_checksum(const void *bytes, size_t size);
uint32_t xp_index_checksum(const struct xp_stored_index *index);
/** Fill in the header at @chunk, for the @size bytes that follow it. */
void xp_seal_chunk(uint8_t *chunk, uint32_t epoch, uint32_t size);
/** Append as many records as @count rows need. */
void xp_encode_records(struct xp_codec *codec, struct xp_bytes *out, enum xp_record_type type,
                       const void *rows, size_t count);
/** Take one record from @in, which is not empty. One that can be stepped over becomes padding. */
enum xp_decoding xp_decode_record(struct xp_codec *codec, struct xp_cursor *in,
                                  struct xp_record *out);
void xp_codec_clear(struct xp_codec *codec);

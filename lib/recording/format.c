// SPDX-License-Identifier: GPL-3.0-or-later
// Coding a recording's records: rows are split into columns, which are compressed one by one.
#include "lib/recording/format.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "lib/recording/index/sums.h"
#include "lib/util/varint.h"
#include "lib/waits/schedule.h"

#define MAX_COLUMNS 10
#define MAX_ROWS_BYTES (XP_MAX_RECORD_ROWS * sizeof(struct xp_vcpu_time)) // the widest in columns
// Below this, building zstd's tables would be most of what a sample costs.
#define MIN_COMPRESSED_BYTES 4096
// Most columns of the schedule shrink to a tenth.
#define MIN_COMPRESSED_SCHEDULE_BYTES 256
#define DEFINITIONS_LEVEL 1
// Samples hardly repeat, so they get next to no search for matches, and only entropy coding.
#define SAMPLES_LEVEL ZSTD_minCLevel()

#define INLINE static inline __attribute__((always_inline))

enum coding {
	PLAIN,
	DELTA, // from the row before
	ID,    // small when it is just above all before it, and otherwise the same each time
};

struct column {
	uint8_t offset, width; // a width is 4 or 8
	uint8_t coding;
};

#define COLUMN(type, field, coding)                                                                \
	{                                                                                          \
		offsetof(struct type, field), sizeof(((struct type *)0)->field), coding            \
	}

/** The rows of a table with no columns are stored as they are. */
static const struct table {
	size_t row_size;
	struct column columns[MAX_COLUMNS + 1];
	size_t added_bytes; // at the end of a row, since format 1
} tables[XP_NR_RECORD_TYPES] = {
	[XP_RECORD_TEXT] = { .row_size = 1 },
	[XP_RECORD_SESSION] = { .row_size = sizeof(struct xp_stored_session),
	                        .added_bytes = 2 * sizeof(uint64_t) },
	[XP_RECORD_DOMAINS] = { .row_size = sizeof(struct xp_stored_domain),
	                        .added_bytes = 2 * sizeof(uint32_t) },
	[XP_RECORD_FRAMES] = { sizeof(struct xp_frame),
	                       { COLUMN(xp_frame, address, DELTA), COLUMN(xp_frame, image, PLAIN),
	                         COLUMN(xp_frame, build_id, PLAIN), COLUMN(xp_frame, symbol, ID),
	                         COLUMN(xp_frame, offset, PLAIN),
	                         COLUMN(xp_frame, layer, PLAIN) } },
	[XP_RECORD_STACKS] = { sizeof(struct xp_stack),
	                       { COLUMN(xp_stack, callers, ID), COLUMN(xp_stack, frame, ID) } },
	[XP_RECORD_THREADS] = { sizeof(struct xp_thread),
	                        { COLUMN(xp_thread, pid, DELTA), COLUMN(xp_thread, tid, DELTA),
	                          COLUMN(xp_thread, process_name, PLAIN),
	                          COLUMN(xp_thread, thread_name, PLAIN),
	                          COLUMN(xp_thread, cgroup, PLAIN) },
	                        .added_bytes = 2 * sizeof(uint32_t) },
	[XP_RECORD_SITES] = { sizeof(struct xp_site),
	                      { COLUMN(xp_site, address_space, DELTA),
	                        COLUMN(xp_site, domain, PLAIN),
	                        COLUMN(xp_site, serves, PLAIN),
	                        COLUMN(xp_site, thread, DELTA),
	                        COLUMN(xp_site, stack, ID),
	                        // The small fields, several to a column.
	                        { offsetof(struct xp_site, cause), 4, DELTA },
	                        { offsetof(struct xp_site, cause.detail), 4, DELTA },
	                        { offsetof(struct xp_site, weight), 8, DELTA } } },
	[XP_RECORD_BASELINE] = { .row_size = sizeof(struct xp_totals) },
	[XP_RECORD_TOTALS] = { .row_size = sizeof(struct xp_totals) },
	[XP_RECORD_VCPUS] = { sizeof(struct xp_vcpu_time),
	                      { COLUMN(xp_vcpu_time, domain, DELTA),
	                        COLUMN(xp_vcpu_time, vcpu, PLAIN),
	                        COLUMN(xp_vcpu_time, running_ns, PLAIN),
	                        COLUMN(xp_vcpu_time, runnable_ns, PLAIN),
	                        COLUMN(xp_vcpu_time, blocked_ns, PLAIN),
	                        COLUMN(xp_vcpu_time, offline_ns, PLAIN),
	                        COLUMN(xp_vcpu_time, unknown_ns, PLAIN),
	                        COLUMN(xp_vcpu_time, measured, PLAIN) },
	                      .added_bytes = 3 * sizeof(uint64_t) },
	[XP_RECORD_SAMPLES] = { sizeof(struct xp_sample),
	                        { COLUMN(xp_sample, time_us, DELTA), COLUMN(xp_sample, cpu, PLAIN),
	                          COLUMN(xp_sample, site, ID) } },
	[XP_RECORD_STINTS] = { sizeof(struct xp_stint),
	                       { COLUMN(xp_stint, start_us, PLAIN),
	                         COLUMN(xp_stint, length_us, PLAIN),
	                         COLUMN(xp_stint, wait_us, PLAIN),
	                         COLUMN(xp_stint, domain, PLAIN),
	                         { offsetof(struct xp_stint, vcpu), 4, DELTA } } },
	[XP_RECORD_WAITS] = { sizeof(struct xp_wait),
	                      { COLUMN(xp_wait, from_us, DELTA),
	                        COLUMN(xp_wait, to_us, DELTA),
	                        COLUMN(xp_wait, stolen_us, PLAIN),
	                        COLUMN(xp_wait, length_us, PLAIN),
	                        COLUMN(xp_wait, count, PLAIN),
	                        COLUMN(xp_wait, domain, PLAIN),
	                        COLUMN(xp_wait, thief, PLAIN),
	                        COLUMN(xp_wait, kind, PLAIN),
	                        { offsetof(struct xp_wait, vcpu), 4, DELTA },
	                        COLUMN(xp_wait, rest_us, PLAIN) } },
	[XP_RECORD_SPAN] = { .row_size = sizeof(struct xp_schedule_span) },
	[XP_RECORD_OFF_CPU] = { sizeof(struct xp_off_cpu_sample),
	                        { COLUMN(xp_off_cpu_sample, time_us, DELTA),
	                          COLUMN(xp_off_cpu_sample, ns, PLAIN),
	                          COLUMN(xp_off_cpu_sample, span_us, PLAIN),
	                          COLUMN(xp_off_cpu_sample, cpu, PLAIN),
	                          COLUMN(xp_off_cpu_sample, site, ID) } },
	[XP_RECORD_INDEX] = { .row_size = sizeof(struct xp_stored_index) },
	[XP_RECORD_SUMS] = { sizeof(struct xp_sum),
	                     { COLUMN(xp_sum, time_ns, DELTA), COLUMN(xp_sum, ns, PLAIN),
	                       COLUMN(xp_sum, samples, PLAIN), COLUMN(xp_sum, site, DELTA),
	                       COLUMN(xp_sum, layer, PLAIN) } },
};

_Static_assert(sizeof(struct xp_wait) <= MAX_ROWS_BYTES / XP_MAX_RECORD_ROWS, "rows must fit");

uint32_t xp_checksum(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, size);
}

uint32_t xp_index_checksum(const struct xp_stored_index *index)
{
	return xp_checksum((const char *)index + sizeof(index->checksum),
	                   sizeof(*index) - sizeof(index->checksum));
}

void xp_seal_chunk(uint8_t *chunk, uint32_t epoch, uint32_t size)
{
	struct xp_chunk_header header = { size, epoch, xp_checksum(chunk + sizeof(header), size),
		                          0 };

	header.header_checksum =
		xp_checksum(&header, offsetof(struct xp_chunk_header, header_checksum));
	memcpy(chunk, &header, sizeof(header));
}

static size_t max_rows(const struct table *table)
{
	return table->columns[0].width ? XP_MAX_RECORD_ROWS : XP_MAX_COLUMN_BYTES / table->row_size;
}

/** How many columns hold the first @row_size bytes of a row. */
static size_t count_columns(const struct table *table, size_t row_size)
{
	size_t count = 0;

	while (table->columns[count].width && table->columns[count].offset < row_size)
		count++;
	return count ?: 1;
}

INLINE bool take_varint(struct xp_cursor *in, uint64_t *value)
{
	if (__builtin_expect(in->next < in->end && *in->next < 0x80, true)) {
		*value = *in->next++;
		return true;
	}
	*value = 0;
	for (unsigned int shift = 0; shift < 64 && in->next < in->end; shift += 7) {
		const uint8_t byte = *in->next++;

		*value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

/** With no branch on its length, which ids make unpredictable. False if it may not be one word. */
INLINE bool take_short_varint(struct xp_cursor *in, uint64_t *value)
{
	uint64_t word;

	if ((size_t)(in->end - in->next) < sizeof(word))
		return false;
	memcpy(&word, in->next, sizeof(word));
	const uint64_t ends = ~word & 0x8080808080808080;

	if (!ends)
		return false;
	in->next += __builtin_ctzll(ends) / 8 + 1;
	word &= ends ^ (ends - 1);
	word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
	word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
	*value = (word & 0x0fffffff) | (word & 0x0fffffff00000000) >> 4;
	return true;
}

// Callers pass constants, so that each kind of column gets a loop of its own.
INLINE uint8_t *pack_as(uint8_t *out, const uint8_t *field, size_t count, size_t stride,
                        size_t width, enum coding coding)
{
	uint64_t reference = 0;

	for (const uint8_t *end = field + count * stride; field != end; field += stride) {
		uint64_t value = 0, code;

		memcpy(&value, field, width);
		if (coding == PLAIN) {
			code = value;
		} else if (coding == DELTA) {
			code = (value - reference) << 1 ^ -((value - reference) >> 63);
			reference = value;
		} else if (value > reference) {
			code = (value - reference) * 2 - 1;
			reference = value;
		} else {
			code = value * 2;
		}
		out = xp_put_varint(out, code);
	}
	return out;
}

INLINE void store(uint8_t *field, uint64_t code, uint64_t *reference, size_t width,
                  enum coding coding)
{
	if (coding == DELTA) {
		*reference += code >> 1 ^ -(code & 1);
		code = *reference;
	} else if (coding == ID) {
		const uint64_t is_new = -(code & 1);

		*reference += (code / 2 + 1) & is_new;
		code = (*reference & is_new) | (code / 2 & ~is_new);
	}
	memcpy(field, &code, width);
}

/** Whether a column is one code and then the same small one for every other row, as many are. */
static bool is_uniform(struct xp_cursor in, size_t count, uint64_t *first, uint8_t *rest)
{
	if (count < 2 || !take_varint(&in, first) || (size_t)(in.end - in.next) != count - 1)
		return false;
	*rest = *in.next;
	return *rest < 0x80 && !memcmp(in.next, in.next + 1, count - 2);
}

INLINE bool unpack_as(struct xp_cursor in, uint8_t *field, size_t count, size_t stride,
                      size_t width, enum coding coding)
{
	const uint8_t *end = field + count * stride;
	uint64_t reference = 0, first;
	uint8_t rest;

	if (is_uniform(in, count, &first, &rest)) {
		store(field, first, &reference, width, coding);
		for (const uint64_t code = rest; (field += stride) != end;)
			store(field, code, &reference, width, coding);
		return true;
	}
	// Where nearly all have one byte, the branch is predicted, and is faster.
	const bool varies = (size_t)(in.end - in.next) > count + count / 8;

	for (uint64_t code; field != end; field += stride) {
		if (!(varies && take_short_varint(&in, &code)) && !take_varint(&in, &code))
			return false;
		store(field, code, &reference, width, coding);
	}
	return in.next == in.end;
}

#define FOR_COLUMN(column, function, ...)                                                          \
	((column)->coding == ID      ? function(__VA_ARGS__, 4, ID)                                \
	 : (column)->coding == DELTA ? ((column)->width == 4 ? function(__VA_ARGS__, 4, DELTA)     \
	                                                     : function(__VA_ARGS__, 8, DELTA))    \
	                             : ((column)->width == 4 ? function(__VA_ARGS__, 4, PLAIN)     \
	                                                     : function(__VA_ARGS__, 8, PLAIN)))

static void put_number(struct xp_bytes *out, uint64_t value)
{
	const uint8_t *end = xp_put_varint(XP_EXTEND(&out->array, XP_MAX_VARINT_BYTES), value);

	out->array.count = end - out->array.items;
}

/** Into @out, which has room for less than @size. Returns 0 if the bytes are better as they are. */
static size_t compress(struct xp_codec *codec, enum xp_record_type type, void *out,
                       const void *bytes, size_t size)
{
	const bool is_schedule = XP_RECORD_BIT(type) & XP_SCHEDULE_RECORDS;

	if (size < (is_schedule ? MIN_COMPRESSED_SCHEDULE_BYTES : MIN_COMPRESSED_BYTES))
		return 0;
	codec->compressor = codec->compressor ?: ZSTD_createCCtx();
	if (!codec->compressor)
		return 0;
	ZSTD_CCtx_reset(codec->compressor, ZSTD_reset_session_only);
	ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_compressionLevel,
	                       type == XP_RECORD_SAMPLES || is_schedule ? SAMPLES_LEVEL
	                                                                : DEFINITIONS_LEVEL);
	ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_literalCompressionMode, ZSTD_ps_enable);
	const size_t result = ZSTD_compress2(codec->compressor, out, size - 1, bytes, size);

	return ZSTD_isError(result) ? 0 : result;
}

static void put_column(struct xp_codec *codec, struct xp_bytes *out, enum xp_record_type type,
                       const void *bytes, size_t size)
{
	uint8_t *packed = codec->column + XP_MAX_COLUMN_BYTES;
	const size_t packed_size = compress(codec, type, packed, bytes, size);
	const bool is_packed = packed_size;

	if (is_packed) {
		bytes = packed;
		size = packed_size;
	}
	put_number(out, size * 2 + is_packed);
	memcpy(XP_EXTEND(&out->array, size), bytes, size);
}

static void encode_record(struct xp_codec *codec, struct xp_bytes *out, enum xp_record_type type,
                          const uint8_t *rows, size_t count)
{
	const struct table *table = &tables[type];

	put_number(out, type);
	put_number(out, count);
	put_number(out, count_columns(table, table->row_size));
	out->row_bytes += count * table->row_size;
	if (!table->columns[0].width)
		put_column(codec, out, type, rows, count * table->row_size);
	for (const struct column *column = table->columns; column->width; column++) {
		const uint8_t *end = FOR_COLUMN(column, pack_as, codec->column,
		                                rows + column->offset, count, table->row_size);

		put_column(codec, out, type, codec->column, end - codec->column);
	}
}

void xp_encode_records(struct xp_codec *codec, struct xp_bytes *out, enum xp_record_type type,
                       const void *rows, size_t count)
{
	const struct table *table = &tables[type];

	if (!table->row_size) {
		put_number(out, type);
		return;
	}
	codec->column = codec->column ?: xp_alloc(2, XP_MAX_COLUMN_BYTES);
	for (size_t done = 0; done < count; done += max_rows(table))
		encode_record(codec, out, type, (const uint8_t *)rows + done * table->row_size,
		              XP_MIN(count - done, max_rows(table)));
}

static bool take_stored_column(struct xp_cursor *in, struct xp_cursor *out, bool *is_packed)
{
	uint64_t code;

	if (!take_varint(in, &code) || code / 2 > (size_t)(in->end - in->next))
		return false;
	*out = (struct xp_cursor){ in->next, in->next + code / 2 };
	*is_packed = code & 1;
	in->next = out->end;
	return true;
}

static bool skip_columns(struct xp_cursor *in, uint64_t count)
{
	struct xp_cursor bytes;
	bool is_packed;

	while (count--)
		if (!take_stored_column(in, &bytes, &is_packed))
			return false;
	return true;
}

static bool take_column(struct xp_codec *codec, struct xp_cursor *in, struct xp_cursor *out)
{
	bool is_packed;

	if (!take_stored_column(in, out, &is_packed))
		return false;
	if (!is_packed)
		return true;
	codec->decompressor = codec->decompressor ?: ZSTD_createDCtx();
	if (!codec->decompressor)
		return false;
	const size_t size =
		ZSTD_decompressDCtx(codec->decompressor, codec->column, XP_MAX_COLUMN_BYTES,
	                            out->next, out->end - out->next);

	if (ZSTD_isError(size))
		return false;
	*out = (struct xp_cursor){ codec->column, codec->column + size };
	return true;
}

static bool take_raw_rows(struct xp_codec *codec, struct xp_cursor *in, const struct table *table,
                          struct xp_record *out)
{
	struct xp_cursor bytes;

	if (!take_column(codec, in, &bytes) || (bytes.end - bytes.next) % out->count)
		return false;
	const size_t stored_size = (bytes.end - bytes.next) / out->count;

	if (stored_size < table->row_size - table->added_bytes)
		return false;
	if (stored_size == table->row_size) {
		memcpy(out->rows, bytes.next, out->count * stored_size);
		return true;
	}
	out->row_size = XP_MIN(stored_size, table->row_size);
	memset(out->rows, 0, out->count * table->row_size);
	for (size_t i = 0; i < out->count; i++)
		memcpy((uint8_t *)out->rows + i * table->row_size, bytes.next + i * stored_size,
		       out->row_size);
	return true;
}

static bool take_coded_rows(struct xp_codec *codec, struct xp_cursor *in, const struct table *table,
                            size_t nr_columns, struct xp_record *out)
{
	struct xp_cursor bytes;

	if (table->columns[nr_columns].width) {
		out->row_size = table->columns[nr_columns].offset;
		memset(out->rows, 0, out->count * table->row_size);
	}
	for (const struct column *column = table->columns; nr_columns--; column++)
		if (!take_column(codec, in, &bytes) ||
		    !FOR_COLUMN(column, unpack_as, bytes, (uint8_t *)out->rows + column->offset,
		                out->count, table->row_size))
			return false;
	return true;
}

static bool take_rows(struct xp_codec *codec, struct xp_cursor *in, const struct table *table,
                      struct xp_record *out)
{
	const size_t fewest = count_columns(table, table->row_size - table->added_bytes);
	uint64_t count, nr_stored = fewest;

	if (!take_varint(in, &count) || !count || count > max_rows(table) ||
	    (!codec->reads_version_1 && !take_varint(in, &nr_stored)) || nr_stored < fewest)
		return false;
	const size_t nr_known = XP_MIN(nr_stored, count_columns(table, table->row_size));

	out->count = count;
	out->is_extended = nr_stored > nr_known;
	if (codec->skipped & XP_RECORD_BIT(out->type)) {
		out->rows = NULL;
		return skip_columns(in, nr_stored);
	}
	return (table->columns[0].width ? take_coded_rows(codec, in, table, nr_known, out)
	                                : take_raw_rows(codec, in, table, out)) &&
	       skip_columns(in, nr_stored - nr_known);
}

static enum xp_decoding skip_record(const struct xp_codec *codec, struct xp_cursor *in,
                                    uint8_t type)
{
	uint64_t count, nr_columns;

	if (codec->reads_version_1)
		return XP_MALFORMED_RECORD;
	if (type >= XP_FIRST_NEEDED_RECORD)
		return XP_NEEDED_RECORD;
	return take_varint(in, &count) && take_varint(in, &nr_columns) &&
	                       skip_columns(in, nr_columns)
	               ? XP_DECODED
	               : XP_MALFORMED_RECORD;
}

enum xp_decoding xp_decode_record(struct xp_codec *codec, struct xp_cursor *in,
                                  struct xp_record *out)
{
	const uint8_t type = *in->next++;

	*out = (struct xp_record){ .type = XP_RECORD_PADDING };
	if (type > XP_RECORD_END &&
	    (type >= XP_NR_RECORD_TYPES || !tables[type].row_size || codec->reads_version_1))
		return skip_record(codec, in, type);
	const struct table *table = &tables[type];

	// Not zeroed, which would take longer than reading a small file.
	codec->column = codec->column ?: xp_grow(NULL, &(size_t){ 0 }, XP_MAX_COLUMN_BYTES, 1);
	codec->rows = codec->rows ?: xp_grow(NULL, &(size_t){ 0 }, MAX_ROWS_BYTES, 1);
	*out = (struct xp_record){ .type = type, .rows = codec->rows, .row_size = table->row_size };
	return !table->row_size || take_rows(codec, in, table, out) ? XP_DECODED
	                                                            : XP_MALFORMED_RECORD;
}

void xp_codec_clear(struct xp_codec *codec)
{
	ZSTD_freeCCtx(codec->compressor);
	ZSTD_freeDCtx(codec->decompressor);
	free(codec->column);
	free(codec->rows);
	*codec = (struct xp_codec){ 0 };
}

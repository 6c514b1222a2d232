// SPDX-License-Identifier: GPL-3.0-or-later
// Encoding what a writer has gathered as a chunk, within the limits that readers set.
#include "lib/recording/writer/chunk.h"

#include <string.h>

#include "lib/recording/writer.h"
#include "lib/recording/writer/state.h"

static void define_strings(struct xp_writer *writer, char *const *texts, uint32_t *ids,
                           size_t count)
{
	for (size_t i = 0; i < count; i++)
		ids[i] = texts[i] ? xp_writer_string(writer, texts[i], strlen(texts[i])) : 0;
}

static void put(struct xp_writer *writer, enum xp_record_type type, const void *rows, size_t count)
{
	xp_encode_records(&writer->codec, &writer->chunk, type, rows, count);
}

static void put_definitions(struct xp_writer *writer, size_t kind, enum xp_record_type type)
{
	const struct xp_intern *set = &writer->definitions[kind];
	const size_t done = writer->written_bytes[kind];

	if (set->bytes.count > done)
		put(writer, type, set->bytes.items + done,
		    (set->bytes.count - done) / (set->key_size ?: 1));
	writer->written_bytes[kind] = set->bytes.count;
}

static void put_strings_session_and_domains(struct xp_writer *writer)
{
	XP_ARRAY(struct xp_stored_domain) domains = { 0 };
	struct xp_stored_session session = writer->session;

	if (writer->session_is_waiting)
		define_strings(writer, writer->session_strings, session.strings,
		               XP_COUNT(session.strings));
	for (size_t i = 0; i < writer->waiting_domains.count; i++) {
		struct xp_written_domain *domain =
			&writer->domains.list.items[writer->waiting_domains.items[i]];

		XP_PUSH(&domains, domain->stored);
		define_strings(writer, domain->strings, domains.items[i].strings,
		               XP_NR_DOMAIN_STRINGS);
		xp_writer_charge_definitions(writer, domain);
		domain->is_waiting = false;
	}
	put_definitions(writer, XP_WRITER_STRINGS, XP_RECORD_TEXT);
	put(writer, XP_RECORD_SESSION, &session, writer->session_is_waiting);
	put(writer, XP_RECORD_DOMAINS, domains.items, domains.count);
	free(domains.items);
	writer->session_is_waiting = false;
	writer->waiting_domains.count = 0;
}

static void put_progress(struct xp_writer *writer)
{
	struct xp_bytes *progress = &writer->progress;

	if (progress->array.count)
		memcpy(XP_EXTEND(&writer->chunk.array, progress->array.count),
		       progress->array.items, progress->array.count);
	writer->chunk.row_bytes += progress->row_bytes;
	progress->array.count = progress->row_bytes = 0;
}

/** Complete the index record, whose row ends at @start, where the definitions begin. */
static void fill_index(struct xp_writer *writer, size_t start, size_t definitions_end)
{
	uint8_t *definitions = writer->chunk.array.items + start;
	const size_t count = writer->samples.count;
	uint64_t first_us = count ? UINT64_MAX : 0, last_us = 0;

	for (size_t i = 0; i < count; i++) {
		first_us = XP_MIN(first_us, writer->samples.items[i].time_us);
		last_us = XP_MAX(last_us, writer->samples.items[i].time_us);
	}
	struct xp_stored_index index = {
		.flags = writer->chunk_flags | (writer->is_of_host ? XP_CHUNK_OF_HOST : 0) |
		         (writer->has_late_names ? XP_CHUNK_HAS_LATE_NAMES : 0),
		.definitions_size = definitions_end - start,
		.definitions_checksum = xp_checksum(definitions, definitions_end - start),
		.nr_samples = count,
		.first_sample_ns = first_us * 1000,
		.last_sample_ns = last_us * 1000,
		.clock_offset_ns = writer->clock.offset_ns,
		.totals = writer->totals,
	};

	index.checksum = xp_index_checksum(&index);
	memcpy(definitions - sizeof(index), &index, sizeof(index));
	writer->chunk_flags = 0;
}

static void seal_chunk(struct xp_writer *writer)
{
	struct xp_bytes *chunk = &writer->chunk;
	const size_t header_size = sizeof(struct xp_chunk_header);

	while ((chunk->array.count - header_size) * XP_MAX_EXPANSION < chunk->row_bytes)
		put(writer, XP_RECORD_PADDING, NULL, 0);
	xp_seal_chunk(chunk->array.items, writer->epoch, chunk->array.count - header_size);
}

/** How deep the deepest stack is that has yet to be written. */
static unsigned int measure_new_stacks(struct xp_writer *writer)
{
	const struct xp_intern *stacks = &writer->definitions[XP_WRITER_STACKS];
	unsigned int deepest = 0;

	while (writer->depths.count < stacks->count) {
		const struct xp_stack *stack = xp_intern_key(stacks, writer->depths.count + 1);
		const uint16_t depth =
			stack->callers ? writer->depths.items[stack->callers - 1] + 1 : 1;

		XP_PUSH(&writer->depths, depth);
		deepest = XP_MAX(deepest, depth);
	}
	return deepest;
}

/** The limit of docs/internals/format.md that the chunk just made would pass, or NULL. */
static const char *passed_limit(struct xp_writer *writer)
{
	uint32_t cpu = writer->highest_cpu;

	for (size_t i = 0; i < writer->samples.count; i++)
		cpu = XP_MAX(cpu, writer->samples.items[i].cpu);
	if (cpu >= XP_MAX_CPUS)
		return "CPUs";
	if (measure_new_stacks(writer) > XP_MAX_STACK_DEPTH)
		return "frames in a stack";
	if (writer->highest_id > XP_MAX_DOMAIN_ID)
		return "domains";
	if (writer->budget.spent + writer->uncharged_bytes > writer->budget.limit)
		return "distinct stacks and names";
	return writer->chunk.array.count > XP_MAX_CHUNK_BYTES ? "bytes in a chunk" : NULL;
}

static struct xp_error *append_chunk(struct xp_writer *writer, bool is_last)
{
	const char *limit = passed_limit(writer);

	if (limit)
		return xp_error_remedy(
			xp_error_new(XP_ERR_LIMIT, "a recording cannot hold so many %s", limit),
			"what was saved until now can be read; put the rest in another recording");
	XP_TRY(xp_writer_file_append(writer->file, writer->chunk.array.items,
	                             writer->chunk.array.count, writer->starts_epoch));
	xp_budget_refund(&writer->budget, xp_writer_file_first_epoch(writer->file));
	return is_last || !writer->keeps_draft ? xp_writer_file_publish(writer->file) : NULL;
}

struct xp_error *xp_writer_write_chunk(struct xp_writer *writer, bool is_last)
{
	struct xp_bytes *chunk = &writer->chunk;

	chunk->array.count = chunk->row_bytes = 0;
	(void)XP_EXTEND(&chunk->array, sizeof(struct xp_chunk_header));
	put(writer, XP_RECORD_INDEX, &(struct xp_stored_index){ 0 }, 1);
	const size_t index_end = chunk->array.count;

	writer->chunk_flags |= (writer->session_is_waiting ? XP_CHUNK_HAS_SESSION : 0) |
	                       (is_last ? XP_CHUNK_IS_LAST : 0);
	put_strings_session_and_domains(writer);
	put_definitions(writer, XP_WRITER_FRAMES, XP_RECORD_FRAMES);
	put_definitions(writer, XP_WRITER_STACKS, XP_RECORD_STACKS);
	put_definitions(writer, XP_WRITER_THREADS, XP_RECORD_THREADS);
	put_definitions(writer, XP_WRITER_SITES, XP_RECORD_SITES);
	fill_index(writer, index_end, chunk->array.count);
	put_progress(writer);
	put(writer, XP_RECORD_SAMPLES, writer->samples.items, writer->samples.count);
	put(writer, XP_RECORD_OFF_CPU, writer->off_cpu.items, writer->off_cpu.count);
	if (is_last)
		put(writer, XP_RECORD_END, NULL, 0);
	seal_chunk(writer);

	// Later chunks would use definitions that the failed one held.
	struct xp_error *error =
		writer->has_failed
			? xp_error_new(XP_ERR_SYSTEM, "the recording ended at an earlier error")
			: append_chunk(writer, is_last);

	writer->samples.count = writer->off_cpu.count = writer->waiting_bytes = 0;
	writer->has_failed = error;
	writer->starts_epoch = false;
	return error;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// A recording's index. It is in the chunks themselves, so a file that is cut or growing has one
// too.
#include "lib/recording/index/index.h"

// Samples around a window tell which weights are usual. Other records may be this late.
#define MARGIN_NS (10 * XP_NS_PER_S)

static const char *take_description(void *context, uint32_t epoch, const struct xp_record *record)
{
	struct xp_index *index = context;

	if (record->type == XP_RECORD_SESSION)
		index->session = ((struct xp_stored_session *)record->rows)[record->count - 1];
	if (record->type == XP_RECORD_BASELINE && epoch == index->chunks.items[0].epoch)
		index->baseline = ((struct xp_totals *)record->rows)[record->count - 1];
	return NULL;
}

static struct xp_error *add_chunk(struct xp_reader_file *file, const struct xp_chunk_start *chunk,
                                  struct xp_index *index)
{
	const struct xp_stored_index *row = &chunk->index;
	const struct xp_scan scan = {
		.from = chunk->offset,
		.to = chunk->offset + 1,
		.skipped = ~(XP_RECORD_BIT(XP_RECORD_SESSION) | XP_RECORD_BIT(XP_RECORD_BASELINE)),
	};

	XP_PUSH(&index->chunks,
	        (struct xp_indexed_chunk){
			.offset = chunk->offset,
			.epoch = chunk->header.epoch,
			.flags = row->flags,
			.samples = { row->first_sample_ns, row->last_sample_ns + 1 },
			.totals = row->totals,
		});
	if (!row->nr_samples)
		index->chunks.items[index->chunks.count - 1].samples = (struct xp_span){ 0 };
	index->kept += row->nr_samples;
	index->last_sample_ns = XP_MAX(index->last_sample_ns, row->last_sample_ns);
	if (row->clock_offset_ns)
		xp_clock_add(&index->clock,
		             (struct xp_clock_step){ row->totals.time_ns, row->clock_offset_ns });
	return row->flags & XP_CHUNK_HAS_SESSION
	               ? xp_reader_file_scan(file, &scan, take_description, index)
	               : NULL;
}

struct xp_error *xp_index_read(struct xp_reader_file *file, bool forgives_damage,
                               struct xp_index *index)
{
	struct xp_chunk_start chunk;

	if (forgives_damage)
		XP_TRY(xp_reader_file_end_at_damage(file));
	for (uint64_t offset = sizeof(struct xp_file_header);;
	     offset += sizeof(chunk.header) + chunk.header.size) {
		XP_TRY(xp_reader_file_peek(file, offset, &chunk));
		if (!chunk.is_whole)
			return NULL;
		if (!chunk.has_index)
			break;
		XP_TRY(add_chunk(file, &chunk, index));
	}
	xp_index_clear(index);
	return NULL;
}

void xp_index_clear(struct xp_index *index)
{
	free(index->chunks.items);
	free(index->clock.steps.items);
	*index = (struct xp_index){ 0 };
}

/** Widen @window to the readings of the accounting that lie on each side of it. */
static struct xp_span widen(const struct xp_index *index, struct xp_span window)
{
	struct xp_span wide = { 0, UINT64_MAX };

	for (size_t i = 0; i < index->chunks.count; i++) {
		const uint64_t time_ns = index->chunks.items[i].totals.time_ns;

		if (time_ns <= window.from_ns)
			wide.from_ns = XP_MAX(wide.from_ns, time_ns);
		if (time_ns > window.to_ns)
			wide.to_ns = XP_MIN(wide.to_ns, time_ns);
	}
	window.from_ns -= XP_MIN(window.from_ns, MARGIN_NS);
	window.to_ns += XP_MIN(UINT64_MAX - window.to_ns, MARGIN_NS);
	return (struct xp_span){ XP_MIN(wide.from_ns, window.from_ns),
		                 XP_MAX(wide.to_ns, window.to_ns) };
}

static struct xp_totals totals_before(const struct xp_index *index, size_t chunk)
{
	return chunk ? index->chunks.items[chunk - 1].totals : index->baseline;
}

static bool is_needed(const struct xp_index *index, size_t i, struct xp_span wide)
{
	const struct xp_indexed_chunk *chunk = &index->chunks.items[i];

	return xp_span_ns(xp_span_overlap(chunk->samples, wide)) ||
	       (chunk->totals.time_ns >= wide.from_ns &&
	        totals_before(index, i).time_ns < wide.to_ns);
}

static struct xp_scan scan_of(const struct xp_index *index, size_t first, size_t end,
                              bool only_definitions)
{
	const size_t count = index->chunks.count;

	return (struct xp_scan){
		.from = first < count ? index->chunks.items[first].offset : UINT64_MAX,
		.to = end < count ? index->chunks.items[end].offset : UINT64_MAX,
		.only_definitions = only_definitions,
	};
}

bool xp_index_plan(const struct xp_index *index, struct xp_span window, struct xp_plan *out)
{
	const struct xp_indexed_chunk *chunks = index->chunks.items;
	const size_t count = index->chunks.count;

	// An agent's own recording has one interval of accounting, and an import has none.
	if (!count || !(chunks[count - 1].flags & XP_CHUNK_OF_HOST))
		return false;
	const struct xp_span wide = widen(index, window);
	size_t first = 0, end = count, names_end = count;

	while (first + 1 < count && !is_needed(index, first, wide))
		first++;
	while (end > first + 1 && !is_needed(index, end - 1, wide))
		end--;
	while (first && !(chunks[first].flags & XP_CHUNK_HAS_ALL_VCPUS))
		first--;
	while (names_end > end && !(chunks[names_end - 1].flags & XP_CHUNK_HAS_LATE_NAMES))
		names_end--;
	size_t epoch_start = first, epoch_end = names_end;

	while (epoch_start && chunks[epoch_start - 1].epoch == chunks[first].epoch)
		epoch_start--;
	while (epoch_end < count && chunks[epoch_end].epoch == chunks[names_end - 1].epoch)
		epoch_end++;
	*out = (struct xp_plan){
		.stages = { [XP_EARLIER_DEFINITIONS] = scan_of(index, epoch_start, first, true),
		            [XP_WHOLE_CHUNKS] = scan_of(index, first, end, false),
		            [XP_LATE_NAMES] = scan_of(index, end, names_end, true),
		            [XP_LATER_DOMAINS] = scan_of(index, names_end, epoch_end, true) },
		.totals = totals_before(index, first),
	};
	out->stages[XP_LATER_DOMAINS].skipped =
		~(XP_RECORD_BIT(XP_RECORD_TEXT) | XP_RECORD_BIT(XP_RECORD_SESSION) |
	          XP_RECORD_BIT(XP_RECORD_DOMAINS));
	return true;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Reading a recording from end to end, and going through its samples again.
#include "lib/recording/reader.h"

#include <assert.h>
#include <string.h>

#include "lib/recording/reader_records.h"

static void subtract(uint64_t *value, uint64_t baseline)
{
	*value -= XP_MIN(*value, baseline);
}

/** Format 1 does not say what was measured. Only the sampler gave more than the running time. */
static void infer_measured_states(struct xp_recording *recording)
{
	uint64_t measured = 0;

	for (size_t i = 0; i < recording->vcpus.count; i++)
		if (recording->vcpus.items[i].runnable_ns || recording->vcpus.items[i].blocked_ns)
			measured = XP_STATE_BIT(XP_RUNNABLE) | XP_STATE_BIT(XP_BLOCKED);
	for (size_t i = 0; i < recording->vcpus.count; i++)
		recording->vcpus.items[i].measured = measured;
}

/** The index, if there was one, has given the clock's steps. */
static void start_clock(struct xp_recording *recording)
{
	const struct xp_session_info *session = &recording->session;

	if (!session->start_unix_ns)
		recording->clock.steps.count = 0;
	if (!recording->clock.steps.count)
		xp_clock_add(&recording->clock,
		             (struct xp_clock_step){ .offset_ns = session->start_unix_ns -
		                                                  session->start_ns });
}

static void finish_from_index(struct xp_recording *recording)
{
	const struct xp_index *index = &recording->reader->index;
	const struct xp_indexed_chunk *last = &index->chunks.items[index->chunks.count - 1];

	recording->is_trimmed = index->chunks.items[0].epoch;
	recording->is_complete = last->flags & XP_CHUNK_IS_LAST;
	recording->totals = last->totals;
	recording->kept = index->kept;
}

static void finish_totals(struct xp_recording *recording)
{
	const struct xp_reader *reader = recording->reader;
	struct xp_totals *totals = &recording->totals;

	recording->is_trimmed = reader->first_epoch;
	if (reader->is_partial)
		finish_from_index(recording);
	start_clock(recording);
	recording->is_running = reader->file.is_locked && !recording->is_complete;
	recording->end_ns = XP_MAX(recording->end_ns, XP_MAX(totals->time_ns, recording->start_ns));
	subtract(&totals->lost, reader->baseline.lost);
	subtract(&totals->lost_weight, reader->baseline.lost_weight);
	subtract(&totals->paused_ns, reader->baseline.paused_ns);
	// The session's own count includes samples that are not in this file.
	if (recording->is_trimmed || !recording->is_complete || !totals->time_ns)
		totals->taken = recording->kept + totals->lost;
	if (reader->file.version == 1)
		infer_measured_states(recording);
	for (size_t i = 0; i < recording->vcpus.count; i++)
		for (size_t state = 0; state < XP_NR_STATES; state++)
			subtract(&recording->vcpus.items[i].ns[state],
			         reader->vcpu_baselines.items[i].ns[state]);
	for (size_t i = 1; i < recording->domains.count; i++) {
		uint32_t *owner = &recording->domains.items[i].info.owner;

		if (!xp_translate_domain(reader, owner) || *owner == i)
			*owner = 0;
	}
}

struct xp_error *xp_recording_read(const char *path, xp_samples_callback *callback, void *context,
                                   struct xp_recording **out)
{
	return xp_recording_read_with(
		path, &(struct xp_read_options){ .on_samples = callback, .context = context }, out);
}

struct xp_recording *xp_recording_new(void)
{
	struct xp_recording *recording = xp_alloc(1, sizeof(*recording));
	struct xp_reader *reader = recording->reader = xp_alloc(1, sizeof(*reader));

	recording->frames.key_size = sizeof(struct xp_frame);
	recording->stacks.key_size = sizeof(struct xp_stack);
	recording->threads.key_size = sizeof(struct xp_thread);
	recording->sites.key_size = sizeof(struct xp_site);
	reader->vcpu_ids.key_size = offsetof(struct xp_vcpu_time, running_ns);
	reader->ids_of_texts.key_size = sizeof(uint32_t);
	reader->file.fd = -1;
	XP_PUSH(&recording->domains,
	        (struct xp_domain){ .info = { .name = "", .type = "", .note = "" } });
	return recording;
}

struct xp_error *xp_recording_open(const char *path, struct xp_recording **out)
{
	XP_AUTO(xp_recording) recording = xp_recording_new();

	XP_TRY(xp_reader_file_open(path, &recording->reader->file));
	*out = XP_TAKE(recording);
	return NULL;
}

static struct xp_error *cut_too_soon(const struct xp_reader *reader, enum xp_errc code)
{
	return xp_error_remedy(xp_error_new(code, "%s was cut before the end of its first chunk",
	                                    reader->file.path),
	                       "record again, or take a new copy of the file");
}

static struct xp_error *measure_by_reading(struct xp_recording *recording)
{
	XP_AUTO(xp_recording) whole = xp_recording_new();

	whole->reader->file = recording->reader->file;
	struct xp_error *error =
		xp_recording_scan(whole, &(struct xp_read_options){ .omissions = XP_OMIT_REPLAY });

	recording->reader->file = whole->reader->file;
	whole->reader->file = (struct xp_reader_file){ .fd = -1 };
	recording->session.start_ns = whole->session.start_ns;
	recording->session.start_unix_ns = whole->session.start_unix_ns;
	recording->start_ns = whole->start_ns;
	recording->end_ns = whole->end_ns;
	return error;
}

struct xp_error *xp_recording_measure(struct xp_recording *recording, bool forgives_damage)
{
	struct xp_reader *reader = recording->reader;
	struct xp_index *index = &reader->index;
	struct xp_chunk_start first;

	XP_TRY(xp_index_read(&reader->file, forgives_damage, index));
	XP_TRY(xp_reader_file_peek(&reader->file, sizeof(struct xp_file_header), &first));
	if (!first.is_whole || (index->chunks.count && !index->session.nr_events))
		return cut_too_soon(reader, forgives_damage ? XP_ERR_NOT_FOUND : XP_ERR_MALFORMED);
	if (index->chunks.count) {
		const uint64_t read_ns =
			index->chunks.items[index->chunks.count - 1].totals.time_ns;

		recording->session.start_ns = index->session.start_ns;
		recording->session.start_unix_ns = index->session.start_unix_ns;
		recording->start_ns = XP_MAX(index->session.start_ns, index->baseline.time_ns);
		recording->end_ns =
			XP_MAX(recording->start_ns, XP_MAX(read_ns, index->last_sample_ns));
		recording->clock = index->clock;
		index->clock = (struct xp_clock){ 0 };
	} else {
		XP_TRY(measure_by_reading(recording));
	}
	start_clock(recording);
	return NULL;
}

struct xp_error *xp_recording_scan(struct xp_recording *recording,
                                   const struct xp_read_options *options)
{
	struct xp_reader *reader = recording->reader;

	reader->frames.is_identity = !(options->omissions & XP_OMIT_OFFSETS);
	reader->stacks.is_identity = !(options->omissions & (XP_OMIT_OFFSETS | XP_OMIT_CALLERS));
	reader->maps_first_sites = options->omissions & ~XP_OMIT_REPLAY;
	reader->threads.is_identity = reader->sites.is_identity = !reader->maps_first_sites;
	reader->options = *options;
	if (options->omissions & XP_OMIT_OFFSETS) {
		reader->hypercall_page =
			xp_recording_add_string(recording, XP_SYMBOL_HYPERCALL_PAGE);
		reader->late_name = xp_recording_add_string(recording, XP_IMAGE_LATE_NAME);
	}
	reader->plan = (struct xp_plan){ .stages[XP_WHOLE_CHUNKS] = XP_WHOLE_FILE };
	if (xp_span_ns(options->window) &&
	    xp_index_plan(&reader->index, options->window, &reader->plan)) {
		reader->is_partial = true;
		reader->baseline = reader->index.baseline;
		recording->totals = reader->plan.totals;
	}
	for (size_t i = 0; i < XP_NR_STAGES; i++) {
		struct xp_scan scan = reader->plan.stages[i];

		scan.skipped |= options->on_schedule ? 0 : XP_SCHEDULE_RECORDS;
		XP_TRY(xp_reader_file_scan(&reader->file, &scan, xp_take_record, recording));
	}
	xp_codec_clear(&reader->file.codec);
	if (!recording->session.nr_events)
		return cut_too_soon(reader, XP_ERR_MALFORMED);
	if (options->on_progress)
		options->on_progress(options->context, recording);
	finish_totals(recording);
	return NULL;
}

struct xp_error *xp_recording_read_with(const char *path, const struct xp_read_options *options,
                                        struct xp_recording **out)
{
	XP_AUTO(xp_recording) recording = NULL;

	XP_TRY(xp_recording_open(path, &recording));
	XP_TRY(xp_recording_scan(recording, options));
	*out = XP_TAKE(recording);
	return NULL;
}

struct replay {
	struct xp_recording *recording;
	struct xp_id_map sites;
	uint32_t epoch;
	xp_samples_callback *callback;
	void *context;
};

static const char *replay_record(void *context, uint32_t epoch, const struct xp_record *record)
{
	struct replay *replay = context;
	struct xp_id_map *sites = &replay->sites;

	if (epoch != replay->epoch) {
		sites->epoch_start += sites->is_identity ? 0 : sites->count;
		sites->count = 0;
		sites->is_identity = false;
		replay->epoch = epoch;
	}
	if (record->type == XP_RECORD_SITES)
		sites->count += record->count;
	if (record->type != XP_RECORD_SAMPLES)
		return NULL;
	if (sites->epoch_start + sites->count >
	            (sites->is_identity ? replay->recording->sites.count : sites->ids.count) ||
	    !xp_translate_samples(sites, record->rows, record->count))
		return "it changed while it was read";
	replay->callback(replay->context, replay->recording, record->rows, record->count);
	return NULL;
}

struct xp_error *xp_recording_replay(struct xp_recording *recording, xp_samples_callback *callback,
                                     void *context)
{
	struct xp_reader *reader = recording->reader;
	struct replay replay = { recording,
		                 { .ids = reader->sites.ids,
		                   .is_identity = !reader->maps_first_sites },
		                 reader->first_epoch,
		                 callback,
		                 context };

	assert(!(reader->options.omissions & XP_OMIT_REPLAY));
	for (size_t i = 0; i <= XP_WHOLE_CHUNKS; i++) {
		struct xp_scan scan = reader->plan.stages[i];

		scan.skipped = ~XP_RECORD_BIT(XP_RECORD_SAMPLES);
		XP_TRY(xp_reader_file_scan(&reader->file, &scan, replay_record, &replay));
	}
	xp_codec_clear(&reader->file.codec);
	return NULL;
}

void xp_recording_shed(struct xp_recording *recording)
{
	const uint32_t nr_sites = recording->sites.count;

	xp_intern_clear(&recording->strings);
	xp_intern_clear(&recording->frames);
	xp_intern_clear(&recording->stacks);
	xp_intern_clear(&recording->threads);
	xp_intern_clear(&recording->sites);
	recording->sites.count = nr_sites;
}

void xp_recording_drop(struct xp_recording **pointer)
{
	struct xp_recording *recording = XP_TAKE(*pointer);

	if (!recording)
		return;
	struct xp_reader *reader = recording->reader;
	struct xp_intern *sets[] = { &recording->strings,  &recording->frames, &recording->stacks,
		                     &recording->threads,  &recording->sites,  &reader->vcpu_ids,
		                     &reader->ids_of_texts };
	void *arrays[] = { reader->strings.ids.items,    reader->frames.ids.items,
		           reader->stacks.ids.items,     reader->threads.ids.items,
		           reader->sites.ids.items,      reader->domains.ids.items,
		           reader->partial_string.items, reader->texts.items,
		           reader->vcpu_baselines.items, recording->domains.items,
		           recording->vcpus.items,       reader->depths.items };

	for (size_t i = 0; i < reader->texts.count; i++)
		free(reader->texts.items[i]);
	for (size_t i = 0; i < XP_COUNT(sets); i++)
		xp_intern_clear(sets[i]);
	for (size_t i = 0; i < XP_COUNT(arrays); i++)
		free(arrays[i]);
	xp_reader_file_close(&reader->file);
	free(reader->span_rows.stints.items);
	free(reader->span_rows.waits.items);
	xp_index_clear(&reader->index);
	free(recording->clock.steps.items);
	free(reader);
	free(recording);
}

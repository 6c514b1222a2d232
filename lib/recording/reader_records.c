// SPDX-License-Identifier: GPL-3.0-or-later
// Checking a recording's records and joining its epochs. No id leaves here unchecked.
#include "lib/recording/reader_records.h"

#include "lib/util/text.h"

#define BAD_ID "it uses something that it has not defined"
#define BAD_VALUE "a value is out of range"
#define LONG_SPAN "a span of its schedule is larger than the limit"
#define MAX_TIME_US (UINT64_MAX / 1000)

static inline bool translate(const struct xp_id_map *map, uint32_t *id)
{
	if (*id > map->count)
		return false;
	if (*id && !map->is_identity)
		*id = map->ids.items[map->epoch_start + *id - 1];
	return true;
}

bool xp_translate_domain(const struct xp_reader *reader, uint32_t *id)
{
	return translate(&reader->domains, id) && *id;
}

static void define(struct xp_id_map *map, struct xp_intern *set, const void *rows, size_t count)
{
	map->count += count;
	if (map->is_identity)
		xp_append_rows(set, rows, count);
	else
		xp_intern_all(set, rows, count, XP_EXTEND(&map->ids, count));
}

/** Hash the rows that define() only appended. False if two are the same. */
static bool index_rows(const struct xp_id_map *map, struct xp_intern *set)
{
	if (!map->is_identity)
		return true;
	XP_AUTO_FREE char *rows = set->bytes.items;
	const uint32_t count = set->count;

	*set = (struct xp_intern){ .key_size = set->key_size };
	XP_AUTO_FREE uint32_t *ids = xp_alloc(count, sizeof(*ids));

	xp_intern_all(set, rows, count, ids);
	return set->count == count;
}

static const char *index_definitions(struct xp_recording *recording)
{
	struct xp_reader *reader = recording->reader;

	if (!index_rows(&reader->frames, &recording->frames) ||
	    !index_rows(&reader->stacks, &recording->stacks) ||
	    !index_rows(&reader->threads, &recording->threads) ||
	    !index_rows(&reader->sites, &recording->sites))
		return "it defines something twice";
	return NULL;
}

static const char *start_epoch(struct xp_recording *recording, uint32_t epoch)
{
	struct xp_reader *reader = recording->reader;
	struct xp_id_map *maps[] = { &reader->strings, &reader->frames, &reader->stacks,
		                     &reader->threads, &reader->sites };

	if (epoch != reader->epoch + 1 || epoch == 0 || reader->partial_string.count)
		return "chunks are missing or out of order";
	const char *fault = index_definitions(recording);

	if (fault)
		return fault;
	for (size_t i = 0; i < XP_COUNT(maps); i++) {
		// A replay needs the sites of every epoch.
		if (maps[i] != &reader->sites || reader->options.omissions & XP_OMIT_REPLAY)
			maps[i]->ids.count = 0;
		maps[i]->epoch_start = maps[i]->ids.count;
		maps[i]->count = 0;
		maps[i]->is_identity = false;
	}
	reader->epoch = epoch;
	return NULL;
}

/** Rows that differ only in a column that we step over are equal to us, and must become one. */
static const char *merge_equal_rows(struct xp_recording *recording)
{
	struct xp_reader *reader = recording->reader;
	struct xp_id_map *maps[] = { &reader->frames, &reader->stacks, &reader->threads,
		                     &reader->sites };
	const char *fault = index_definitions(recording);

	reader->maps_first_sites |= reader->sites.is_identity;
	for (size_t i = 0; i < XP_COUNT(maps); i++) {
		for (uint32_t id = 1; maps[i]->is_identity && id <= maps[i]->count; id++)
			XP_PUSH(&maps[i]->ids, id);
		maps[i]->is_identity = false;
	}
	return fault;
}

/** Set *@field to the string with the file's @id. It is a printable copy. */
static bool take_string(struct xp_recording *recording, uint32_t id, const char **field)
{
	struct xp_reader *reader = recording->reader;

	if (!translate(&reader->strings, &id))
		return false;
	const char *text = xp_string_at(recording, id);
	const uint32_t index = xp_intern(&reader->ids_of_texts, &id) - 1;

	if (index == reader->texts.count)
		XP_PUSH(&reader->texts, xp_printable(text, strlen(text)));
	*field = reader->texts.items[index];
	return true;
}

static const char *take_text(struct xp_recording *recording, const char *text, size_t size)
{
	struct xp_reader *reader = recording->reader;

	for (const char *end = text + size; text < end;) {
		const size_t length = strnlen(text, end - text);

		memcpy(XP_EXTEND(&reader->partial_string, length + 1), text, length);
		if (--reader->partial_string.count > XENPROF_MAX_STRING_BYTES)
			return "a string is longer than the limit";
		if (text + length == end)
			break;
		XP_PUSH(&reader->strings.ids,
		        xp_intern_string(&recording->strings, reader->partial_string.items,
		                         reader->partial_string.count));
		reader->strings.count++;
		reader->partial_string.count = 0;
		text += length + 1;
	}
	return NULL;
}

static const char *take_session(struct xp_recording *recording, const struct xp_stored_session *row)
{
	struct xp_session_info *session = &recording->session;
	const char **fields[XP_COUNT(row->strings)] = {
		[XP_HOST] = &session->host,
		[XP_XEN_VERSION] = &session->xen_version,
		[XP_CPU_MODEL] = &session->cpu_model,
		[XP_SOURCE] = &session->source,
		[XP_SOURCE_REASON] = &session->source_reason,
	};

	if (row->architecture >= XP_NR_ARCHITECTURES)
		return xp_needs_newer_reader;
	if (row->nr_events < XP_MAX(session->nr_events, 1) || row->nr_events > XENPROF_MAX_EVENTS ||
	    row->nr_cpus > XP_MAX_CPUS)
		return BAD_VALUE;
	for (size_t i = 0; i < XENPROF_MAX_EVENTS; i++) {
		fields[XP_FIRST_EVENT_NAME + i] = &session->events[i].name;
		session->events[i].period = row->periods[i];
		session->events[i].period_ns = row->periods_ns[i];
	}
	for (size_t i = 0; i < XP_COUNT(fields); i++)
		if (!take_string(recording, row->strings[i], fields[i]))
			return BAD_ID;
	session->architecture = row->architecture;
	session->traits = row->traits;
	session->start_ns = row->start_ns;
	recording->start_ns = XP_MAX(row->start_ns, recording->reader->baseline.time_ns);
	session->start_unix_ns = row->start_unix_ns;
	session->nr_cpus = row->nr_cpus;
	session->cpu_khz = row->cpu_khz;
	session->stacks = row->stacks;
	session->nr_events = row->nr_events;
	return NULL;
}

static const char *take_domain(struct xp_recording *recording, const struct xp_stored_domain *row)
{
	struct xp_id_map *map = &recording->reader->domains;

	if (!row->id || row->id > XP_MAX_DOMAIN_ID || row->mode > XP_DOMAIN_UNLISTED)
		return BAD_VALUE;
	for (; map->count < row->id; map->count++)
		XP_PUSH(&map->ids, 0);
	uint32_t *index = &map->ids.items[row->id - 1];

	if (!*index) {
		*index = recording->domains.count;
		XP_PUSH(&recording->domains, (struct xp_domain){ .info.id = *index });
	}
	struct xp_domain_info *info = &recording->domains.items[*index].info;

	info->owner = row->owner; // translated at the end, since it may be defined later
	info->domid = row->domid;
	info->mode = row->flags & XP_STORED_PRIVATE ? XP_DOMAIN_PRIVATE : row->mode;
	info->look = row->look < XP_NR_LOOKS ? row->look : XP_LOOK_NONE;
	info->has_unused_agent = row->flags & XP_STORED_UNUSED_AGENT;
	info->start_ns = row->start_ns;
	info->end_ns = row->end_ns;
	info->kernel = row->kernel;
	memcpy(info->uuid, row->uuid, sizeof(info->uuid));
	if (!take_string(recording, row->strings[XP_DOMAIN_NAME], &info->name) ||
	    !take_string(recording, row->strings[XP_DOMAIN_TYPE], &info->type) ||
	    !take_string(recording, row->strings[XP_DOMAIN_NOTE], &info->note))
		return BAD_ID;
	return NULL;
}

static const char *check_frame(struct xp_recording *recording, struct xp_frame *row)
{
	struct xp_reader *reader = recording->reader;

	if (!translate(&reader->strings, &row->image) ||
	    !translate(&reader->strings, &row->build_id) ||
	    !translate(&reader->strings, &row->symbol))
		return BAD_ID;
	if (row->layer > XENPROF_LAYER_USER)
		return BAD_VALUE;
	row->reserved = 0;
	if (reader->options.omissions & XP_OMIT_OFFSETS && row->symbol &&
	    row->symbol != reader->hypercall_page && row->image != reader->late_name) {
		row->address -= row->offset;
		row->offset = 0;
	}
	return NULL;
}

static const char *check_stack(struct xp_recording *recording, struct xp_stack *row)
{
	const struct xp_reader *reader = recording->reader;

	if (!translate(&reader->stacks, &row->callers) || !row->frame ||
	    !translate(&reader->frames, &row->frame))
		return BAD_ID;
	if (reader->options.omissions & XP_OMIT_CALLERS &&
	    xp_frame_at(recording, row->frame)->layer == XENPROF_LAYER_USER)
		row->callers = 0;
	return NULL;
}

static const char *measure_new_stacks(struct xp_recording *recording)
{
	struct xp_reader *reader = recording->reader;

	while (reader->depths.count < recording->stacks.count) {
		const uint32_t callers = xp_stack_at(recording, reader->depths.count + 1)->callers;
		const uint16_t depth = callers ? reader->depths.items[callers - 1] + 1 : 1;

		if (depth > XP_MAX_STACK_DEPTH)
			return "a stack is deeper than the limit";
		XP_PUSH(&reader->depths, depth);
	}
	return NULL;
}

/** They are defined in runs, each up to a row whose callers are in that run. */
static const char *take_stacks(struct xp_recording *recording, struct xp_stack *rows, size_t count)
{
	struct xp_id_map *map = &recording->reader->stacks;
	const char *fault = NULL;

	for (size_t first = 0, end = 0; !fault && first < count; first = end) {
		do
			fault = check_stack(recording, &rows[end++]);
		while (!fault && end < count && rows[end].callers <= map->count);
		if (!fault)
			define(map, &recording->stacks, rows + first, end - first);
	}
	return fault ?: measure_new_stacks(recording);
}

static const char *check_thread(struct xp_recording *recording, struct xp_thread *row)
{
	struct xp_reader *reader = recording->reader;

	if (!translate(&reader->strings, &row->process_name) ||
	    !translate(&reader->strings, &row->thread_name) ||
	    !translate(&reader->strings, &row->cgroup))
		return BAD_ID;
	row->reserved = 0;
	if (reader->options.omissions & XP_OMIT_PROCESS_IDS)
		row->pid = row->tid = 0;
	return NULL;
}

static const char *check_site(struct xp_recording *recording, struct xp_site *row)
{
	struct xp_reader *reader = recording->reader;

	if (!xp_translate_domain(reader, &row->domain) ||
	    (row->serves && !xp_translate_domain(reader, &row->serves)) ||
	    !translate(&reader->threads, &row->thread) || !translate(&reader->stacks, &row->stack))
		return BAD_ID;
	if (row->layer > XENPROF_LAYER_USER || row->event >= recording->session.nr_events ||
	    row->guest_end >= XENPROF_NR_ENDS || row->xen_end >= XENPROF_NR_ENDS)
		return BAD_VALUE;
	if (reader->options.omissions & XP_OMIT_PROCESS_IDS && row->thread)
		row->address_space = 0;
	if (reader->options.omissions & XP_OMIT_VCPUS &&
	    recording->domains.items[row->domain].info.mode != XP_DOMAIN_HOST)
		row->vcpu = 0;
	return NULL;
}

static const char *take_baseline(struct xp_recording *recording, const struct xp_totals *row)
{
	struct xp_reader *reader = recording->reader;

	if (reader->is_partial)
		return NULL;
	reader->vcpus_are =
		reader->epoch == reader->first_epoch ? XP_IN_BASELINE : XP_IN_LATER_BASELINE;
	if (reader->vcpus_are == XP_IN_BASELINE) {
		recording->totals = reader->baseline = *row;
		recording->start_ns = XP_MAX(recording->start_ns, row->time_ns);
	}
	return NULL;
}

static const char *take_totals(struct xp_recording *recording, const struct xp_totals *row)
{
	const struct xp_read_options *options = &recording->reader->options;

	if (options->on_progress)
		options->on_progress(options->context, recording);
	recording->reader->vcpus_are = XP_IN_PROGRESS;
	recording->totals = *row;
	return NULL;
}

static const char *take_vcpu(struct xp_recording *recording, struct xp_vcpu_time *row)
{
	struct xp_reader *reader = recording->reader;

	if (!xp_translate_domain(reader, &row->domain))
		return BAD_ID;
	if (row->vcpu >= XP_MAX_CPUS)
		return BAD_VALUE;
	if (reader->vcpus_are == XP_IN_LATER_BASELINE)
		return NULL;
	const uint32_t index = xp_intern(&reader->vcpu_ids, row) - 1;
	struct xp_domain *domain = &recording->domains.items[row->domain];

	if (index == recording->vcpus.count) {
		XP_PUSH(&recording->vcpus, (struct xp_vcpu_time){ 0 });
		XP_PUSH(&reader->vcpu_baselines, (struct xp_vcpu_time){ 0 });
	}
	if (reader->vcpus_are == XP_IN_BASELINE)
		reader->vcpu_baselines.items[index] = *row;
	if (memcmp(row->ns, recording->vcpus.items[index].ns, sizeof(row->ns)))
		domain->accounted_until_ns = recording->totals.time_ns;
	recording->vcpus.items[index] = *row;
	return NULL;
}

bool xp_translate_samples(const struct xp_id_map *sites, struct xp_sample *samples, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!samples[i].site || !translate(sites, &samples[i].site) ||
		    samples[i].cpu >= XP_MAX_CPUS || samples[i].time_us > MAX_TIME_US)
			return false;
	return true;
}

static const char *take_samples(struct xp_recording *recording, struct xp_sample *samples,
                                size_t count)
{
	struct xp_reader *reader = recording->reader;
	uint64_t last_us = 0;

	if (!xp_translate_samples(&reader->sites, samples, count))
		return BAD_ID;
	for (size_t i = 0; i < count; i++)
		last_us = XP_MAX(last_us, samples[i].time_us);
	recording->end_ns = XP_MAX(recording->end_ns, last_us * 1000);
	recording->kept += count;
	if (reader->options.on_samples)
		reader->options.on_samples(reader->options.context, recording, samples, count);
	return NULL;
}

static const char *take_index(struct xp_recording *recording, const struct xp_stored_index *row)
{
	if (row->clock_offset_ns && !recording->reader->index.chunks.count)
		xp_clock_add(&recording->clock,
		             (struct xp_clock_step){ row->totals.time_ns, row->clock_offset_ns });
	return NULL;
}

static const char *take_off_cpu(struct xp_recording *recording, struct xp_off_cpu_sample *samples,
                                size_t count)
{
	const struct xp_reader *reader = recording->reader;

	if (!reader->options.on_off_cpu)
		return NULL;
	for (struct xp_off_cpu_sample *sample = samples; sample < samples + count; sample++) {
		if (!sample->site || !translate(&reader->sites, &sample->site))
			return BAD_ID;
		if (sample->cpu >= XP_MAX_CPUS || sample->time_us > MAX_TIME_US ||
		    sample->span_us > sample->time_us)
			return BAD_VALUE;
	}
	reader->options.on_off_cpu(reader->options.context, recording, samples, count);
	return NULL;
}

static const char *take_sums(struct xp_recording *recording, struct xp_sum *sums, size_t count)
{
	const struct xp_reader *reader = recording->reader;

	if (!reader->options.on_sums)
		return NULL;
	for (size_t i = 0; i < count; i++)
		if (!sums[i].site || !translate(&reader->sites, &sums[i].site))
			return BAD_ID;
	reader->options.on_sums(reader->options.context, sums, count);
	return NULL;
}

static const char *take_span(struct xp_recording *recording, const struct xp_schedule_span *row)
{
	struct xp_reader *reader = recording->reader;
	const struct xp_domain_ids domains = { reader->domains.ids.items, reader->domains.count };
	struct xp_schedule schedule;

	if (!xp_span_rows_take(&reader->span_rows, row, domains, &schedule))
		return BAD_VALUE;
	if (reader->options.on_schedule)
		reader->options.on_schedule(reader->options.context, recording, &schedule);
	return NULL;
}

static size_t defined_bytes(const struct xp_recording *recording)
{
	return recording->strings.bytes.count + recording->frames.bytes.count +
	       recording->stacks.bytes.count + recording->threads.bytes.count +
	       recording->sites.bytes.count + recording->domains.count * sizeof(struct xp_domain) +
	       recording->vcpus.count * sizeof(struct xp_vcpu_time);
}

#define TAKE_ROWS(type, take)                                                                      \
	({                                                                                         \
		const char *fault_ = NULL;                                                         \
		for (size_t i_ = 0; !fault_ && i_ < record->count; i_++)                           \
			fault_ = take(recording, (struct type *)record->rows + i_);                \
		fault_;                                                                            \
	})

static const char *define_all(struct xp_id_map *map, struct xp_intern *set,
                              const struct xp_record *record)
{
	define(map, set, record->rows, record->count);
	return NULL;
}

const char *xp_take_record(void *context, uint32_t epoch, const struct xp_record *record)
{
	struct xp_recording *recording = context;
	struct xp_reader *reader = recording->reader;

	if (!record->rows)
		return NULL;
	if (!reader->has_begun)
		reader->first_epoch = reader->epoch = epoch;
	reader->has_begun = true;
	const char *fault = epoch != reader->epoch ? start_epoch(recording, epoch) : NULL;

	if (!fault && record->is_extended && record->type >= XP_RECORD_FRAMES &&
	    record->type <= XP_RECORD_SITES)
		fault = merge_equal_rows(recording);
	if (fault)
		return fault;
	if (recording->is_complete)
		return "it goes on after its end";
	if (defined_bytes(recording) > xp_max_defined_bytes)
		return "its distinct stacks and names pass the limit of 1 GiB";
	switch (record->type) {
	case XP_RECORD_TEXT:
		return take_text(recording, record->rows, record->count);
	case XP_RECORD_SESSION:
		return TAKE_ROWS(xp_stored_session, take_session);
	case XP_RECORD_DOMAINS:
		return TAKE_ROWS(xp_stored_domain, take_domain);
	case XP_RECORD_FRAMES:
		return TAKE_ROWS(xp_frame, check_frame)
		               ?: define_all(&reader->frames, &recording->frames, record);
	case XP_RECORD_STACKS:
		return take_stacks(recording, record->rows, record->count);
	case XP_RECORD_THREADS:
		return TAKE_ROWS(xp_thread, check_thread)
		               ?: define_all(&reader->threads, &recording->threads, record);
	case XP_RECORD_SITES:
		return TAKE_ROWS(xp_site, check_site)
		               ?: define_all(&reader->sites, &recording->sites, record);
	case XP_RECORD_BASELINE:
		return TAKE_ROWS(xp_totals, take_baseline);
	case XP_RECORD_TOTALS:
		return TAKE_ROWS(xp_totals, take_totals);
	case XP_RECORD_VCPUS:
		return TAKE_ROWS(xp_vcpu_time, take_vcpu);
	case XP_RECORD_SAMPLES:
		return take_samples(recording, record->rows, record->count);
	case XP_RECORD_STINTS:
		return xp_span_rows_add_stints(&reader->span_rows, record->rows, record->count)
		               ? NULL
		               : LONG_SPAN;
	case XP_RECORD_WAITS:
		return xp_span_rows_add_waits(&reader->span_rows, record->rows, record->count)
		               ? NULL
		               : LONG_SPAN;
	case XP_RECORD_SPAN:
		return TAKE_ROWS(xp_schedule_span, take_span);
	case XP_RECORD_OFF_CPU:
		return take_off_cpu(recording, record->rows, record->count);
	case XP_RECORD_INDEX:
		return TAKE_ROWS(xp_stored_index, take_index);
	case XP_RECORD_SUMS:
		return take_sums(recording, record->rows, record->count);
	default:
		recording->is_complete = record->type == XP_RECORD_END;
		return NULL;
	}
}

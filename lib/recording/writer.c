// SPDX-License-Identifier: GPL-3.0-or-later
// Gathering definitions and samples, and turning them into chunks.
#include "lib/recording/writer.h"

#include <string.h>

#include "lib/recording/format.h"
#include "lib/recording/tables.h"
#include "lib/recording/writer_domains.h"
#include "lib/recording/writer_file.h"
#include "lib/util/intern.h"
#include "lib/waits/stored.h"

#define FULL_BYTES (1024 * 1024)
#define FLUSHES_IN_BOUND 16
#define EPOCH_BYTES(limit) ((limit) / 64 * 5) // 80 MiB
// By then no sample of a domain that has ended is still waiting for its names.
#define FORGET_DOMAIN_AFTER_NS (600 * XP_NS_PER_S)
#define ALL_VCPUS_EVERY_NS (30 * XP_NS_PER_S) // a reader of a window begins at such a chunk
#define INDEX_BYTES 12 // what a definition takes in its hash table, on average

enum {
	STRINGS,
	FRAMES,
	STACKS,
	THREADS,
	SITES,
	NR_KINDS
};

struct xp_writer {
	XP_ARRAY(struct xp_sample) samples;
	XP_ARRAY(struct xp_off_cpu_sample) off_cpu;
	size_t waiting_bytes, full_bytes;
	struct xp_intern definitions[NR_KINDS];
	size_t written_bytes[NR_KINDS];
	XP_ARRAY(uint16_t) depths; // of the stacks that have been written
	uint32_t epoch;
	bool starts_epoch;

	struct xp_budget budget;
	size_t uncharged_bytes; // defined since the last new site, and so for the next one
	uint32_t highest_id, highest_cpu; // of a domain; of a CPU or a vCPU

	// What each epoch repeats, so that a file can begin with any.
	struct xp_stored_session session;
	char *session_strings[XP_COUNT(((struct xp_stored_session *)NULL)->strings)];
	bool session_is_waiting;
	struct xp_written_domains domains;
	XP_ARRAY(uint32_t) waiting_domains;
	struct xp_totals totals;

	// For the index.
	struct xp_clock_tracker clock;
	uint32_t chunk_flags;
	uint64_t all_vcpus_ns; // when they were last written
	bool is_of_host, has_late_names;

	xp_stint_array stints; // working memory
	struct xp_bytes progress, chunk;
	struct xp_codec codec;
	struct xp_writer_file *file;
	bool keeps_draft, has_failed;
};

struct xp_error *xp_writer_create(const char *path, uint64_t max_bytes, struct xp_writer **out)
{
	XP_AUTO(xp_writer) writer = xp_alloc(1, sizeof(*writer));

	XP_TRY(xp_writer_file_create(path, max_bytes, &writer->file));
	writer->full_bytes =
		max_bytes ? XP_MIN(FULL_BYTES, max_bytes / FLUSHES_IN_BOUND) : FULL_BYTES;
	writer->definitions[FRAMES].key_size = sizeof(struct xp_frame);
	writer->definitions[STACKS].key_size = sizeof(struct xp_stack);
	writer->definitions[THREADS].key_size = sizeof(struct xp_thread);
	writer->definitions[SITES].key_size = sizeof(struct xp_site);
	xp_written_domains_init(&writer->domains);
	writer->starts_epoch = true;
	writer->budget.limit = xp_max_defined_bytes;
	*out = XP_TAKE(writer);
	return NULL;
}

void xp_writer_drop(struct xp_writer **pointer)
{
	struct xp_writer *writer = XP_TAKE(*pointer);

	if (!writer)
		return;
	for (size_t kind = 0; kind < NR_KINDS; kind++)
		xp_intern_clear(&writer->definitions[kind]);
	for (size_t i = 0; i < XP_COUNT(writer->session_strings); i++)
		free(writer->session_strings[i]);
	xp_written_domains_clear(&writer->domains);
	xp_budget_clear(&writer->budget);
	free(writer->depths.items);
	free(writer->samples.items);
	free(writer->stints.items);
	free(writer->off_cpu.items);
	free(writer->waiting_domains.items);
	free(writer->progress.array.items);
	free(writer->chunk.array.items);
	xp_codec_clear(&writer->codec);
	xp_writer_file_drop(&writer->file);
	free(writer);
}

void xp_writer_keep_draft(struct xp_writer *writer)
{
	writer->keeps_draft = true;
}

const char *xp_writer_moved_to(const struct xp_writer *writer)
{
	return xp_writer_file_moved_to(writer->file);
}

enum xp_detail xp_writer_detail(const struct xp_writer *writer, uint32_t domain_id)
{
	const struct xp_written_domain *domain =
		xp_budget_is_ample(&writer->budget)
			? NULL
			: xp_written_domains_find(&writer->domains, domain_id);

	return domain ? xp_budget_detail(&writer->budget, domain->account) : XP_DETAIL_FULL;
}

static void charge(struct xp_writer *writer, const struct xp_written_domain *domain, size_t bytes)
{
	xp_budget_charge(&writer->budget, domain->account, writer->epoch, bytes);
}

static void charge_definitions(struct xp_writer *writer, const struct xp_written_domain *domain)
{
	charge(writer, domain, writer->uncharged_bytes);
	writer->uncharged_bytes = 0;
}

static void set_session_string(struct xp_writer *writer, size_t index, const char *text)
{
	free(writer->session_strings[index]);
	writer->session_strings[index] = xp_format("%s", text ?: "");
}

void xp_writer_session(struct xp_writer *writer, const struct xp_session_info *session)
{
	struct xp_stored_session *stored = &writer->session;

	set_session_string(writer, XP_HOST, session->host);
	set_session_string(writer, XP_XEN_VERSION, session->xen_version);
	set_session_string(writer, XP_CPU_MODEL, session->cpu_model);
	set_session_string(writer, XP_SOURCE, session->source);
	set_session_string(writer, XP_SOURCE_REASON, session->source_reason);
	*stored = (struct xp_stored_session){
		.architecture = session->architecture,
		.nr_cpus = session->nr_cpus,
		.cpu_khz = session->cpu_khz,
		.stacks = session->stacks,
		.nr_events = session->nr_events,
		.start_ns = session->start_ns,
		.start_unix_ns = session->start_unix_ns,
	};
	for (size_t i = 0; i < session->nr_events; i++) {
		set_session_string(writer, XP_FIRST_EVENT_NAME + i, session->events[i].name);
		stored->periods[i] = session->events[i].period;
		stored->periods_ns[i] = session->events[i].period_ns;
	}
	if (session->start_unix_ns && !writer->clock.offset_ns)
		xp_writer_clock(writer, session->start_ns, session->start_unix_ns);
	writer->session_is_waiting = true;
	writer->highest_cpu = XP_MAX(writer->highest_cpu, XP_MAX(session->nr_cpus, 1) - 1);
}

void xp_writer_clock(struct xp_writer *writer, uint64_t time_ns, uint64_t unix_ns)
{
	xp_clock_track(&writer->clock, time_ns, unix_ns);
}

static void queue_domain(struct xp_writer *writer, struct xp_written_domain *domain)
{
	if (!domain->is_waiting)
		XP_PUSH(&writer->waiting_domains, domain - writer->domains.list.items);
	if (!domain->is_in_epoch)
		charge(writer, domain, sizeof(struct xp_domain));
	domain->is_waiting = domain->is_in_epoch = true;
}

/** The domain with @id, which this epoch is to hold, or NULL if it has yet to be described. */
static const struct xp_written_domain *use_domain(struct xp_writer *writer, uint32_t id)
{
	struct xp_written_domain *domain = xp_written_domains_find(&writer->domains, id);

	if (domain && !domain->is_in_epoch)
		queue_domain(writer, domain);
	return domain;
}

void xp_writer_domain(struct xp_writer *writer, const struct xp_domain_info *domain)
{
	struct xp_written_domain *written = xp_written_domains_set(&writer->domains, domain);

	// A new domain is in no epoch yet.
	if (!written->is_in_epoch)
		written->account = xp_budget_account(&writer->budget, domain);
	writer->is_of_host |= domain->mode == XP_DOMAIN_HOST;
	writer->highest_id = XP_MAX(writer->highest_id, domain->id);
	queue_domain(writer, written);
}

void xp_writer_forget_domain(struct xp_writer *writer, uint32_t id)
{
	struct xp_written_domain *domain = xp_written_domains_find(&writer->domains, id);

	if (domain)
		domain->is_expired = true;
}

void xp_writer_progress(struct xp_writer *writer, const struct xp_totals *totals,
                        const struct xp_vcpu_time *times, size_t count)
{
	writer->totals = *totals;
	for (size_t i = 0; i < count; i++) {
		const struct xp_written_domain *domain = use_domain(writer, times[i].domain);

		if (xp_written_domains_set_vcpu(&writer->domains, &times[i]) && domain)
			charge(writer, domain, sizeof(*times));
		writer->highest_cpu = XP_MAX(writer->highest_cpu, times[i].vcpu);
	}
	xp_encode_records(&writer->codec, &writer->progress, XP_RECORD_TOTALS, totals, 1);
	xp_encode_records(&writer->codec, &writer->progress, XP_RECORD_VCPUS, times, count);
}

void xp_writer_schedule(struct xp_writer *writer, const struct xp_schedule *schedule)
{
	struct xp_codec *codec = &writer->codec;
	struct xp_bytes *out = &writer->progress;

	XP_RESERVE(&writer->stints, schedule->nr_stints + 1);
	xp_store_stints(schedule, writer->stints.items);
	xp_encode_records(codec, out, XP_RECORD_STINTS, writer->stints.items, schedule->nr_stints);
	xp_encode_records(codec, out, XP_RECORD_WAITS, schedule->waits, schedule->nr_waits);
	xp_encode_records(codec, out, XP_RECORD_SPAN, &schedule->span, 1);
}

uint32_t xp_writer_string(struct xp_writer *writer, const char *bytes, size_t size)
{
	struct xp_intern *strings = &writer->definitions[STRINGS];
	const size_t before = strings->bytes.count;

	size = size ? strnlen(bytes, XP_MIN(size, XENPROF_MAX_STRING_BYTES)) : 0;
	const uint32_t id = size ? xp_intern_string(strings, bytes, size) : 0;

	if (size == strlen(XP_IMAGE_LATE_NAME) && !memcmp(bytes, XP_IMAGE_LATE_NAME, size))
		writer->has_late_names = true;
	writer->waiting_bytes += strings->bytes.count - before;
	writer->uncharged_bytes += strings->bytes.count - before;
	return id;
}

static uint32_t define(struct xp_writer *writer, size_t kind, const void *row)
{
	struct xp_intern *set = &writer->definitions[kind];
	const size_t before = set->bytes.count;
	const uint32_t id = xp_intern(set, row);

	writer->waiting_bytes += set->bytes.count - before;
	writer->uncharged_bytes += set->bytes.count - before;
	return id;
}

uint32_t xp_writer_frame(struct xp_writer *writer, const struct xp_frame *frame)
{
	struct xp_frame row = *frame;

	// Rows that differ only in what is not stored would read back as one row defined twice.
	row.reserved = 0;
	return define(writer, FRAMES, &row);
}

uint32_t xp_writer_stack(struct xp_writer *writer, uint32_t callers, uint32_t frame)
{
	return define(writer, STACKS, &(struct xp_stack){ .callers = callers, .frame = frame });
}

uint32_t xp_writer_thread(struct xp_writer *writer, const struct xp_thread *thread)
{
	struct xp_thread row = *thread;

	row.reserved = 0;
	return define(writer, THREADS, &row);
}

uint32_t xp_writer_site(struct xp_writer *writer, const struct xp_site *site)
{
	const uint32_t id = define(writer, SITES, site);

	if (writer->uncharged_bytes) {
		const struct xp_written_domain *domain = use_domain(writer, site->domain);

		if (domain)
			charge_definitions(writer, domain);
		if (site->serves)
			use_domain(writer, site->serves);
	}
	return id;
}

static __attribute__((noinline)) void grow_and_add(struct xp_writer *writer,
                                                   struct xp_sample sample)
{
	XP_PUSH(&writer->samples, sample);
}

void xp_writer_sample(struct xp_writer *writer, uint64_t time_ns, uint32_t cpu, uint32_t site)
{
	const struct xp_sample sample = { time_ns / 1000, cpu, site };

	// With the call out of its way, the common path saves no registers.
	if (writer->samples.count < writer->samples.capacity)
		writer->samples.items[writer->samples.count++] = sample;
	else
		grow_and_add(writer, sample);
}

void xp_writer_off_cpu(struct xp_writer *writer, const struct xp_off_cpu_sample *sample)
{
	XP_PUSH(&writer->off_cpu, *sample);
	writer->waiting_bytes += sizeof(*sample);
	writer->highest_cpu = XP_MAX(writer->highest_cpu, sample->cpu);
}

void xp_writer_sums(struct xp_writer *writer, const struct xp_sum *sums, size_t count)
{
	xp_encode_records(&writer->codec, &writer->progress, XP_RECORD_SUMS, sums, count);
}

bool xp_writer_is_full(const struct xp_writer *writer)
{
	return writer->waiting_bytes + writer->samples.count * sizeof(struct xp_sample) >=
	       writer->full_bytes;
}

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
		charge_definitions(writer, domain);
		domain->is_waiting = false;
	}
	put_definitions(writer, STRINGS, XP_RECORD_TEXT);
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
	const struct xp_intern *stacks = &writer->definitions[STACKS];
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

static struct xp_error *write_chunk(struct xp_writer *writer, bool is_last)
{
	struct xp_bytes *chunk = &writer->chunk;

	chunk->array.count = chunk->row_bytes = 0;
	(void)XP_EXTEND(&chunk->array, sizeof(struct xp_chunk_header));
	put(writer, XP_RECORD_INDEX, &(struct xp_stored_index){ 0 }, 1);
	const size_t index_end = chunk->array.count;

	writer->chunk_flags |= (writer->session_is_waiting ? XP_CHUNK_HAS_SESSION : 0) |
	                       (is_last ? XP_CHUNK_IS_LAST : 0);
	put_strings_session_and_domains(writer);
	put_definitions(writer, FRAMES, XP_RECORD_FRAMES);
	put_definitions(writer, STACKS, XP_RECORD_STACKS);
	put_definitions(writer, THREADS, XP_RECORD_THREADS);
	put_definitions(writer, SITES, XP_RECORD_SITES);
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

/** Such a domain is not repeated, or each epoch would be larger than the last. */
static bool is_long_gone(const struct xp_writer *writer, const struct xp_written_domain *domain)
{
	return domain->is_expired ||
	       (domain->stored.end_ns &&
	        domain->stored.end_ns + FORGET_DOMAIN_AFTER_NS <= writer->totals.time_ns);
}

/** Begin the next chunk with the times of all vCPUs in the epoch. */
static void repeat_vcpus(struct xp_writer *writer, bool is_new_epoch)
{
	XP_ARRAY(struct xp_vcpu_time) vcpus = { 0 };

	for (size_t i = 0; i < writer->domains.vcpus.count; i++) {
		const struct xp_written_domain *domain = xp_written_domains_find(
			&writer->domains, writer->domains.vcpus.items[i].domain);

		if (!domain || !domain->is_in_epoch || is_long_gone(writer, domain))
			continue;
		XP_PUSH(&vcpus, writer->domains.vcpus.items[i]);
		if (is_new_epoch)
			charge(writer, domain, sizeof(*vcpus.items));
	}
	xp_encode_records(&writer->codec, &writer->progress, XP_RECORD_VCPUS, vcpus.items,
	                  vcpus.count);
	free(vcpus.items);
	writer->chunk_flags |= XP_CHUNK_HAS_ALL_VCPUS;
	writer->all_vcpus_ns = writer->totals.time_ns;
}

static void repeat_domains(struct xp_writer *writer)
{
	for (size_t i = 0; i < writer->domains.list.count; i++) {
		struct xp_written_domain *domain = &writer->domains.list.items[i];

		domain->is_in_epoch = false;
		if (!is_long_gone(writer, domain))
			queue_domain(writer, domain);
	}
	repeat_vcpus(writer, true);
}

static void start_epoch(struct xp_writer *writer)
{
	for (size_t kind = 0; kind < NR_KINDS; kind++) {
		xp_intern_clear(&writer->definitions[kind]);
		writer->written_bytes[kind] = 0;
	}
	writer->depths.count = 0;
	writer->has_late_names = false;
	xp_written_domains_remove_expired(&writer->domains);
	writer->epoch++;
	writer->starts_epoch = writer->session_is_waiting = true;
	xp_encode_records(&writer->codec, &writer->progress, XP_RECORD_BASELINE, &writer->totals,
	                  1);
	repeat_domains(writer);
}

struct xp_error *xp_writer_flush(struct xp_writer *writer)
{
	size_t defined_bytes = 0;

	XP_TRY(write_chunk(writer, false));
	for (size_t kind = 0; kind < NR_KINDS; kind++)
		defined_bytes += writer->written_bytes[kind] +
		                 (size_t)writer->definitions[kind].count * INDEX_BYTES;
	if (defined_bytes >= EPOCH_BYTES(writer->budget.limit) ||
	    xp_writer_file_wants_epoch(writer->file))
		start_epoch(writer);
	else if (writer->totals.time_ns >=
	         XP_MAX(writer->all_vcpus_ns, writer->session.start_ns) + ALL_VCPUS_EVERY_NS)
		repeat_vcpus(writer, false);
	return NULL;
}

struct xp_error *xp_writer_end_file(struct xp_writer *writer)
{
	struct xp_error *error = write_chunk(writer, true);

	xp_writer_file_drop(&writer->file);
	writer->has_failed = true;
	// The next file has a budget of its own.
	xp_budget_clear(&writer->budget);
	writer->budget = (struct xp_budget){ .limit = xp_max_defined_bytes };
	for (size_t i = 0; i < writer->domains.list.count; i++) {
		struct xp_written_domain *domain = &writer->domains.list.items[i];
		struct xp_domain_info guest = { .domid = domain->stored.domid };

		memcpy(guest.uuid, domain->stored.uuid, sizeof(guest.uuid));
		domain->account = xp_budget_account(&writer->budget, &guest);
	}
	start_epoch(writer);
	return error;
}

struct xp_error *xp_writer_next_file(struct xp_writer *writer, const char *path, uint64_t unix_ns)
{
	XP_TRY(xp_writer_file_create(path, 0, &writer->file));
	writer->session.start_unix_ns =
		unix_ns - (writer->totals.time_ns - writer->session.start_ns);
	writer->clock = (struct xp_clock_tracker){ .offset_ns = unix_ns - writer->totals.time_ns };
	writer->has_failed = false;
	return NULL;
}

uint32_t xp_writer_epoch(const struct xp_writer *writer)
{
	return writer->epoch;
}

struct xp_error *xp_writer_finish(struct xp_writer *writer)
{
	XP_AUTO(xp_error) unwritten = write_chunk(writer, true);
	// The earlier chunks are worth saving in any case.
	XP_AUTO(xp_error) unsaved = xp_writer_file_save(writer->file);

	return unsaved ? XP_TAKE(unsaved) : XP_TAKE(unwritten);
}

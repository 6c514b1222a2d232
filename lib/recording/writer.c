// SPDX-License-Identifier: GPL-3.0-or-later
// Gathering definitions and rows. In writer/, chunk.c encodes them and epoch.c flushes them.
#include "lib/recording/writer.h"

#include <string.h>

#include "lib/recording/writer/state.h"
#include "lib/waits/stored.h"

#define FULL_BYTES (1024 * 1024)
#define FLUSHES_IN_BOUND 16

struct xp_error *xp_writer_create(const char *path, uint64_t max_bytes, struct xp_writer **out)
{
	XP_AUTO(xp_writer) writer = xp_alloc(1, sizeof(*writer));

	XP_TRY(xp_writer_file_create(path, max_bytes, &writer->file));
	writer->full_bytes =
		max_bytes ? XP_MIN(FULL_BYTES, max_bytes / FLUSHES_IN_BOUND) : FULL_BYTES;
	writer->definitions[XP_WRITER_FRAMES].key_size = sizeof(struct xp_frame);
	writer->definitions[XP_WRITER_STACKS].key_size = sizeof(struct xp_stack);
	writer->definitions[XP_WRITER_THREADS].key_size = sizeof(struct xp_thread);
	writer->definitions[XP_WRITER_SITES].key_size = sizeof(struct xp_site);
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
	for (size_t kind = 0; kind < XP_WRITER_NR_KINDS; kind++)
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

void xp_writer_keep_draft(struct xp_writer *writer, bool is_so)
{
	writer->keeps_draft = is_so;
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
		.traits = session->traits,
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

/** The domain with @id, which this epoch is to hold, or NULL if it has yet to be described. */
static const struct xp_written_domain *use_domain(struct xp_writer *writer, uint32_t id)
{
	struct xp_written_domain *domain = xp_written_domains_find(&writer->domains, id);

	if (domain && !domain->is_in_epoch)
		xp_writer_queue_domain(writer, domain);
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
	xp_writer_queue_domain(writer, written);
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
			xp_writer_charge(writer, domain, sizeof(*times));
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
	struct xp_intern *strings = &writer->definitions[XP_WRITER_STRINGS];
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
	return define(writer, XP_WRITER_FRAMES, &row);
}

uint32_t xp_writer_stack(struct xp_writer *writer, uint32_t callers, uint32_t frame)
{
	return define(writer, XP_WRITER_STACKS,
	              &(struct xp_stack){ .callers = callers, .frame = frame });
}

uint32_t xp_writer_thread(struct xp_writer *writer, const struct xp_thread *thread)
{
	struct xp_thread row = *thread;

	row.reserved = 0;
	return define(writer, XP_WRITER_THREADS, &row);
}

uint32_t xp_writer_site(struct xp_writer *writer, const struct xp_site *site)
{
	const uint32_t id = define(writer, XP_WRITER_SITES, site);

	if (writer->uncharged_bytes) {
		const struct xp_written_domain *domain = use_domain(writer, site->domain);

		if (domain)
			xp_writer_charge_definitions(writer, domain);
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

// SPDX-License-Identifier: GPL-3.0-or-later
// Flushing a writer, and starting its next epoch or file with all that a reader needs there.
#include <string.h>

#include "lib/recording/writer.h"
#include "lib/recording/writer/chunk.h"
#include "lib/recording/writer/state.h"

#define EPOCH_BYTES(limit) ((limit) / 64 * 5) // 80 MiB
// By then no sample of a domain that has ended is still waiting for its names.
#define FORGET_DOMAIN_AFTER_NS (600 * XP_NS_PER_S)
#define ALL_VCPUS_EVERY_NS (30 * XP_NS_PER_S) // a reader of a window begins at such a chunk
#define INDEX_BYTES 12 // what a definition takes in its hash table, on average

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
			xp_writer_charge(writer, domain, sizeof(*vcpus.items));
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
			xp_writer_queue_domain(writer, domain);
	}
	repeat_vcpus(writer, true);
}

static void start_epoch(struct xp_writer *writer)
{
	for (size_t kind = 0; kind < XP_WRITER_NR_KINDS; kind++) {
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

	XP_TRY(xp_writer_write_chunk(writer, false));
	for (size_t kind = 0; kind < XP_WRITER_NR_KINDS; kind++)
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
	struct xp_error *error = xp_writer_write_chunk(writer, true);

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
	XP_AUTO(xp_error) unwritten = xp_writer_write_chunk(writer, true);
	// The earlier chunks are worth saving in any case.
	XP_AUTO(xp_error) unsaved = xp_writer_file_save(writer->file);

	return unsaved ? XP_TAKE(unsaved) : XP_TAKE(unwritten);
}

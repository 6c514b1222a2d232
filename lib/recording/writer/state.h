// SPDX-License-Identifier: GPL-3.0-or-later
// What the parts of the writer share. Only they include this.
#pragma once

#include "lib/recording/format.h"
#include "lib/recording/tables.h"
#include "lib/recording/writer/budget.h"
#include "lib/recording/writer/domains.h"
#include "lib/recording/writer/file.h"
#include "lib/util/intern.h"
#include "lib/waits/schedule.h"

enum {
	XP_WRITER_STRINGS,
	XP_WRITER_FRAMES,
	XP_WRITER_STACKS,
	XP_WRITER_THREADS,
	XP_WRITER_SITES,
	XP_WRITER_NR_KINDS
};

struct xp_writer {
	XP_ARRAY(struct xp_sample) samples;
	XP_ARRAY(struct xp_off_cpu_sample) off_cpu;
	size_t waiting_bytes, full_bytes;
	struct xp_intern definitions[XP_WRITER_NR_KINDS];
	size_t written_bytes[XP_WRITER_NR_KINDS];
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

static inline void xp_writer_charge(struct xp_writer *writer,
                                    const struct xp_written_domain *domain, size_t bytes)
{
	xp_budget_charge(&writer->budget, domain->account, writer->epoch, bytes);
}

static inline void xp_writer_charge_definitions(struct xp_writer *writer,
                                                const struct xp_written_domain *domain)
{
	xp_writer_charge(writer, domain, writer->uncharged_bytes);
	writer->uncharged_bytes = 0;
}

/** Have the next chunk describe @domain. */
static inline void xp_writer_queue_domain(struct xp_writer *writer,
                                          struct xp_written_domain *domain)
{
	if (!domain->is_waiting)
		XP_PUSH(&writer->waiting_domains, domain - writer->domains.list.items);
	if (!domain->is_in_epoch)
		xp_writer_charge(writer, domain, sizeof(struct xp_domain));
	domain->is_waiting = domain->is_in_epoch = true;
}

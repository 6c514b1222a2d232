// SPDX-License-Identifier: GPL-3.0-or-later
// Stints as a recording stores them. A start is the idle time before it. A vCPU that was preempted
// has often waited just as long as the stint before lasted, so that length and 1 change places.
#include "lib/waits/stored.h"

#include <string.h>

static inline uint32_t swap_wait(uint32_t wait_us, uint32_t previous_length_us)
{
	if (!previous_length_us)
		return wait_us;
	return wait_us == previous_length_us ? 1 : wait_us == 1 ? previous_length_us : wait_us;
}

void xp_store_stints(const struct xp_schedule *schedule, struct xp_stint *restrict out)
{
	const struct xp_stint *stint = schedule->stints;
	uint32_t length_us = 0, cpu = UINT32_MAX;
	uint64_t end_us = 0;

	for (size_t left = schedule->nr_stints; left; left--, stint++, out++) {
		if (stint->cpu != cpu) {
			cpu = stint->cpu;
			end_us = schedule->span.from_us;
		}
		const uint64_t idle_us = stint->start_us - end_us;

		*out = *stint;
		out->start_us = idle_us;
		out->wait_us = swap_wait(stint->wait_us, idle_us ? 0 : length_us);
		length_us = stint->length_us;
		end_us = stint->start_us + length_us;
	}
}

static inline bool translate(struct xp_domain_ids domains, uint32_t *id)
{
	if (!*id)
		return true;
	*id = *id <= domains.count ? domains.ids[*id - 1] : 0;
	return *id;
}

static bool restore_stints(const struct xp_schedule_span *span, struct xp_domain_ids domains,
                           struct xp_stint *stints, size_t count)
{
	uint32_t length_us = 0, cpu = 0;
	uint64_t end_us = span->from_us;

	for (size_t i = 0; i < count; i++) {
		struct xp_stint *stint = &stints[i];
		const uint64_t idle_us = stint->start_us;

		if (stint->cpu < cpu || !translate(domains, &stint->domain))
			return false;
		if (stint->cpu > cpu) {
			cpu = stint->cpu;
			end_us = span->from_us;
		}
		stint->start_us += end_us;
		stint->wait_us = swap_wait(stint->wait_us, idle_us ? 0 : length_us);
		length_us = stint->length_us;
		if (idle_us > span->to_us - end_us || length_us > span->to_us - stint->start_us ||
		    stint->wait_us > (stint->domain ? stint->start_us - span->from_us : 0))
			return false;
		end_us = stint->start_us + length_us;
	}
	return true;
}

static bool restore_wait(const struct xp_schedule_span *span, struct xp_domain_ids domains,
                         struct xp_wait *wait)
{
	return wait->from_us <= wait->to_us && wait->to_us <= span->to_us &&
	       wait->length_us <= span->to_us && wait->kind < XP_NR_THIEF_KINDS &&
	       !wait->thief == (wait->kind != XP_THIEF_DOMAIN && wait->kind != XP_THIEF_OWN) &&
	       wait->domain && translate(domains, &wait->domain) &&
	       translate(domains, &wait->thief);
}

bool xp_span_rows_add_stints(struct xp_span_rows *rows, const void *stints, size_t count)
{
	memcpy(XP_EXTEND(&rows->stints, count), stints, count * sizeof(struct xp_stint));
	return rows->stints.count <= XP_MAX_SPAN_ROWS;
}

bool xp_span_rows_add_waits(struct xp_span_rows *rows, const void *waits, size_t count)
{
	memcpy(XP_EXTEND(&rows->waits, count), waits, count * sizeof(struct xp_wait));
	return rows->waits.count <= XP_MAX_SPAN_ROWS;
}

bool xp_span_rows_take(struct xp_span_rows *rows, const struct xp_schedule_span *span,
                       struct xp_domain_ids domains, struct xp_schedule *out)
{
	*out = (struct xp_schedule){ .span = *span,
		                     .stints = rows->stints.items,
		                     .nr_stints = rows->stints.count,
		                     .waits = rows->waits.items,
		                     .nr_waits = rows->waits.count };
	rows->stints.count = rows->waits.count = 0;
	if (span->from_us > span->to_us || span->to_us > UINT64_MAX / 1000 ||
	    !restore_stints(span, domains, rows->stints.items, out->nr_stints))
		return false;
	for (size_t i = 0; i < out->nr_waits; i++)
		if (!restore_wait(span, domains, &rows->waits.items[i]))
			return false;
	return true;
}

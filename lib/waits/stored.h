// SPDX-License-Identifier: GPL-3.0-or-later
// The schedule as a recording stores it: a span's stints and waits, and then the span itself.
#pragma once

#include "lib/waits/schedule.h"

/** Put small numbers in place of starts and waits. @out has room for all of @schedule's. */
void xp_store_stints(const struct xp_schedule *schedule, struct xp_stint *out);

/** The rows that have been read since the last span. All zeros is empty. */
struct xp_span_rows {
	xp_stint_array stints;
	xp_wait_array waits;
};

/** A reader's ids for the file's domains 1 and up. 0 stands for one that is not defined. */
struct xp_domain_ids {
	const uint32_t *ids;
	size_t count;
};

/** Each is false if the span would have too many. */
bool xp_span_rows_add_stints(struct xp_span_rows *rows, const void *stints, size_t count);
bool xp_span_rows_add_waits(struct xp_span_rows *rows, const void *waits, size_t count);
/** Make a schedule of the rows, valid until more are added. False if they make no sense. */
bool xp_span_rows_take(struct xp_span_rows *rows, const struct xp_schedule_span *span,
                       struct xp_domain_ids domains, struct xp_schedule *out);

// SPDX-License-Identifier: GPL-3.0-or-later
// Xen's exact counts, summed for each domain, and what each has grown by in an interval.
#pragma once

#include <glib.h>

#include "lib/util/words.h"

#include "abi/control.h"

#define XP_STAT_IDLE_DOMID 0x7fff // Xen's own row

struct xp_stat_sum {
	uint64_t count, ticks;
	uint64_t longest; // in ticks
};

struct xp_stat_domain {
	uint16_t domid;
	char *name; // printable
	uint8_t uuid[XP_UUID_BYTES];
	const char *type; // pv, pvh or hvm; NULL if it came and went between two listings
	bool has_gone;
	bool is_forgotten; // by Xen, so its sums are final, and its domid is free for another
	GHashTable *sums;
};

/** Start as zeros. */
struct xp_stat_counts {
	XP_ARRAY(struct xp_stat_domain *) domains;
	uint32_t advanced; // a bit for each hardware event that has ever been seen
};

void xp_stat_counts_free(struct xp_stat_counts *counts);
/** The domain that now has @domid, which is added if it is new. */
struct xp_stat_domain *xp_stat_domain_of(struct xp_stat_counts *counts, uint16_t domid);
/** Take all of Xen's @rows, which are totals since the start. */
void xp_stat_counts_update(struct xp_stat_counts *counts, const struct xenprof_stat_row *rows,
                           size_t nr_rows);
/** Start the next interval, without the domains that are forgotten. */
void xp_stat_counts_next_interval(struct xp_stat_counts *counts);

typedef void xp_stat_sum_fn(void *context, const struct xenprof_cause *cause,
                            const struct xp_stat_sum *sum);
/** Call @visit for each cause that @domain has had in this interval. */
void xp_stat_for_each(const struct xp_stat_domain *domain, xp_stat_sum_fn *visit, void *context);
void xp_stat_sum_add(struct xp_stat_sum *sum, const struct xp_stat_sum *more);

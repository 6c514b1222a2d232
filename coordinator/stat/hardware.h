// SPDX-License-Identifier: GPL-3.0-or-later
// The hardware events that `stat` counts, on the counters that are free.
#pragma once

#include "coordinator/sources/events.h"

struct xp_stat_events {
	struct xp_event_choice items[XENPROF_STAT_EVENTS];
	uint32_t count;
	uint32_t nr_counted; // the first so many have counters
	char *reason;        // why the others have none; the caller frees it
};

/** @names is the user's lists, all of which must be counted, or NULL for what fits of the usual. */
XP_RESULT xp_stat_plan_events(const char *const *names, const struct xenprof_info *info,
                              struct xp_stat_events *out);
/** The index of the event that perf calls @name, however the user spelt it, or -1. */
int xp_stat_find_event(const struct xp_stat_events *events, const char *name,
                       const struct xenprof_info *info);

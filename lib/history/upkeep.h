// SPDX-License-Identifier: GPL-3.0-or-later
// Keeping a history readable, and within its bounds. None of this is in the way of sampling.
#pragma once

#include "lib/history/files.h"

struct xp_upkeep;

typedef void xp_closed_fn(const char *directory, struct xp_history_file recording);

struct xp_history_bounds {
	uint64_t max_bytes, max_age_ns;
};

/** Make @directory if need be, and lock it against another `serve`. It must outlive the result. */
XP_RESULT xp_upkeep_open(const char *directory, struct xp_history_bounds bounds,
                         struct xp_upkeep **out);
void xp_upkeep_drop(struct xp_upkeep **upkeep);
/** Whether a `serve` has that lock. */
bool xp_history_is_served(const char *directory);

/** After a session that did not end well: delete its drafts, and cut off what was half written. */
void xp_upkeep_repair(struct xp_upkeep *upkeep);
/**
 * Put on the disk each recording that has been closed since the last call, and give it to @closed.
 * Then delete the oldest files, as the bounds and the disk's free space require.
 */
XP_RESULT xp_upkeep_run(struct xp_upkeep *upkeep, uint64_t unix_ns, xp_closed_fn *closed);

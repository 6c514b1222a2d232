// SPDX-License-Identifier: GPL-3.0-or-later
// A process that `serve` keeps running.
#pragma once

#include <glib.h>

#include "lib/util/error.h"

/** Set the first three, and leave the rest as zeros. */
struct xp_child {
	const char *title;
	GStrv arguments;
	bool may_finish; // if it succeeds, it is not started again

	pid_t pid; // or 0
	unsigned int starts;
	uint64_t started_ns, due_ns, delay_ns;
};

/** Start it, unless it runs or has to wait. It ends when this process does. */
void xp_child_start_if_due(struct xp_child *child);
/**
 * If it has ended, decide when it starts again, and set *@has_failed if it did not end well. It is
 * an error if it refuses its settings at its first start.
 */
XP_RESULT xp_child_reap(struct xp_child *child, bool *has_failed);
void xp_child_signal(const struct xp_child *child, int number);

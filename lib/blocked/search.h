// SPDX-License-Identifier: GPL-3.0-or-later
// Finding the threads that the run queues count as blocked, among any number of others.
#pragma once

#include "lib/blocked/threads.h"

#define XP_MAX_CANDIDATES 512

struct xp_candidate {
	uint64_t id, blocked_ns;
};

/** It starts as zeros, with @threads set. */
struct xp_search {
	struct xp_threads *threads;
	// Threads that have lately been blocked. Those that the last search found come first.
	XP_ARRAY(struct xp_candidate) candidates;
	uint32_t nr_found;
	uint32_t next_hint;
	bool has_swept;
	uint64_t missed_ns; // when a thread was last missing after the candidates and hints, or 0
	// The last search's CPU time: for the candidates, and for looking further.
	uint64_t check_ns, sweep_ns;
};

/** Look for @nr_blocked threads. Past the candidates, it stops when it has spent @allowance_ns. */
void xp_search_run(struct xp_search *search, uint32_t nr_blocked, uint64_t now_ns,
                   int64_t allowance_ns);
void xp_search_clear(struct xp_search *search);

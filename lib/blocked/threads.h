// SPDX-License-Identifier: GPL-3.0-or-later
// How a survey sees a machine's threads: through /proc in the agent, or in a sealed guest's memory.
#pragma once

#include "lib/process/frame_ref.h"
#include "lib/util/hash.h"

#define XP_MAX_CHECKED_THREADS 16

enum xp_thread_state {
	XP_THREAD_GONE,
	XP_THREAD_OTHER,   // running, or in a sleep that it chose
	XP_THREAD_BLOCKED, // in uninterruptible sleep, and not TASK_IDLE
};

/** What the scheduler counts. */
struct xp_run_queues {
	uint32_t nr_blocked;
	bool has_io_wait;
	uint64_t io_wait_ns; // of all CPUs, from any fixed origin
	uint64_t cost_ns;    // of reading this
};

struct xp_threads;

/** A thread is any number but 0, of the provider's choosing. */
struct xp_thread_ops {
	bool counts_only_io; // so more threads may be blocked than the run queues say
	// The usual CPU time for one thread. The clock would make the rate depend on the load.
	uint32_t check_ns, sweep_ns, describe_ns;

	/** Begin a survey. False if nothing can be told now. */
	bool (*count)(struct xp_threads *threads, struct xp_run_queues *out);
	/** The next of all threads, newest first. After the last it gives 0, and starts again. */
	uint64_t (*next)(struct xp_threads *threads);
	void (*rewind)(struct xp_threads *threads);
	/** Set an enum xp_thread_state for each of at most XP_MAX_CHECKED_THREADS @ids. */
	void (*check)(struct xp_threads *threads, const uint64_t *ids, size_t count,
	              uint8_t *states);
	/** One that has woken meanwhile gets no frames. The survey began at @time_ns. */
	void (*describe)(struct xp_threads *threads, uint64_t id, uint64_t time_ns,
	                 struct xp_description *out);
};

#define XP_HINT_BITS 6

/** The first member of each provider's own struct. */
struct xp_threads {
	const struct xp_thread_ops *ops;
	uint64_t hints[1 << XP_HINT_BITS]; // threads that have lately run, or 0
};

/** A thread that keeps blocking also keeps running, so samples show where to look first. */
static inline void xp_threads_hint(struct xp_threads *threads, uint64_t id)
{
	threads->hints[xp_hash_address(id, XP_HINT_BITS)] = id;
}

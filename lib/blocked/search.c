// SPDX-License-Identifier: GPL-3.0-or-later
// A search tries the threads that were blocked before, then those that have run, and then all.
#include "lib/blocked/search.h"

#define CANDIDATE_NS (30 * XP_NS_PER_S)
// The candidates are checked even when no time is left, since the next survey then comes later.
#define MAX_CHECK_NS (2 * XP_NS_PER_MS)
#define NR_HINTS (1U << XP_HINT_BITS)
#define SPOT_CHECKS 2 // of each kind, where the run queues do not count every blocked thread

struct round {
	struct xp_search *search;
	uint64_t now_ns;
	uint32_t nr_blocked;
	int64_t allowance_ns;
};

static bool has_all(const struct round *round)
{
	return round->search->nr_found >= round->nr_blocked;
}

static bool has_time(const struct round *round)
{
	return (int64_t)(round->search->check_ns + round->search->sweep_ns) < round->allowance_ns;
}

static void mark_found(const struct round *round, size_t index)
{
	struct xp_search *search = round->search;
	struct xp_candidate *candidates = search->candidates.items;
	const uint64_t id = candidates[index].id;

	candidates[index] = candidates[search->nr_found];
	candidates[search->nr_found++] =
		(struct xp_candidate){ .id = id, .blocked_ns = round->now_ns };
}

static void forget_old_candidates(struct xp_search *search, uint64_t now_ns)
{
	size_t kept = 0;

	for (size_t i = 0; i < search->candidates.count; i++) {
		const struct xp_candidate candidate = search->candidates.items[i];

		if (candidate.id && candidate.blocked_ns + CANDIDATE_NS > now_ns)
			search->candidates.items[kept++] = candidate;
	}
	search->candidates.count = kept;
}

static void check_candidates(const struct round *round)
{
	struct xp_search *search = round->search;
	const struct xp_thread_ops *ops = search->threads->ops;
	uint64_t ids[XP_MAX_CHECKED_THREADS];
	uint8_t states[XP_MAX_CHECKED_THREADS];

	for (size_t first = 0, count; first < search->candidates.count; first += count) {
		if ((has_all(round) && !ops->counts_only_io) || search->check_ns >= MAX_CHECK_NS)
			return;
		count = XP_MIN(search->candidates.count - first, XP_COUNT(ids));
		for (size_t i = 0; i < count; i++)
			ids[i] = search->candidates.items[first + i].id;
		ops->check(search->threads, ids, count, states);
		search->check_ns += count * ops->check_ns;
		for (size_t i = 0; i < count; i++)
			if (states[i] == XP_THREAD_BLOCKED)
				mark_found(round, first + i);
			else if (states[i] == XP_THREAD_GONE)
				search->candidates.items[first + i].id = 0;
	}
}

static void add_found(const struct round *round, uint64_t id)
{
	struct xp_search *search = round->search;
	size_t index = 0;

	while (index < search->candidates.count && search->candidates.items[index].id != id)
		index++;
	if (index < search->nr_found || search->nr_found == XP_MAX_CANDIDATES)
		return;
	if (index == XP_MAX_CANDIDATES)
		search->candidates.items[--index].id = id;
	else if (index == search->candidates.count)
		XP_PUSH(&search->candidates, (struct xp_candidate){ .id = id });
	mark_found(round, index);
}

static void check_others(const struct round *round, const uint64_t *ids, size_t count)
{
	struct xp_threads *threads = round->search->threads;
	uint8_t states[XP_MAX_CHECKED_THREADS];

	if (count)
		threads->ops->check(threads, ids, count, states);
	round->search->sweep_ns += count * threads->ops->check_ns;
	for (size_t i = 0; i < count; i++) {
		uint64_t *hint = &threads->hints[xp_hash_address(ids[i], XP_HINT_BITS)];

		if (states[i] == XP_THREAD_BLOCKED)
			add_found(round, ids[i]);
		else if (states[i] == XP_THREAD_GONE && *hint == ids[i])
			*hint = 0;
	}
}

/** Add up to @most hints to @ids, from as many as *@left places. Returns how many. */
static size_t take_hints(struct xp_search *search, uint64_t *ids, size_t most, uint32_t *left)
{
	size_t count = 0;

	for (; *left && count < most; --*left)
		count += !!(ids[count] = search->threads->hints[search->next_hint++ % NR_HINTS]);
	return count;
}

/** The same from all threads. It gives fewer only at the end of them. */
static size_t take_next(struct xp_search *search, uint64_t *ids, size_t most)
{
	size_t count = 0;

	while (count < most && (ids[count] = search->threads->ops->next(search->threads)))
		count++;
	search->sweep_ns += count * search->threads->ops->sweep_ns;
	return count;
}

static void look_further(const struct round *round)
{
	struct xp_search *search = round->search;
	const bool counts_only_io = search->threads->ops->counts_only_io;
	// A thread that is stuck on a lock is in no count and no sample.
	const bool sweeps_all = counts_only_io && !search->has_swept;
	uint64_t ids[XP_MAX_CHECKED_THREADS];
	uint32_t hints_left = NR_HINTS;

	if (counts_only_io && has_all(round) && !sweeps_all && has_time(round)) {
		const size_t count = take_hints(search, ids, SPOT_CHECKS, &hints_left);

		check_others(round, ids, count + take_next(search, ids + count, SPOT_CHECKS));
	}
	while (hints_left && !has_all(round) && has_time(round))
		check_others(round, ids, take_hints(search, ids, XP_COUNT(ids), &hints_left));
	if (!has_all(round)) {
		// A thread that begins to block is likelier to be new than to be the next in turn.
		if (!search->missed_ns || round->now_ns > search->missed_ns + CANDIDATE_NS)
			search->threads->ops->rewind(search->threads);
		search->missed_ns = round->now_ns;
	}
	for (size_t count = XP_COUNT(ids);
	     count == XP_COUNT(ids) && (sweeps_all || !has_all(round)) && has_time(round);) {
		count = take_next(search, ids, XP_COUNT(ids));
		check_others(round, ids, count);
	}
	search->has_swept = true;
}

void xp_search_run(struct xp_search *search, uint32_t nr_blocked, uint64_t now_ns,
                   int64_t allowance_ns)
{
	const struct round round = { .search = search,
		                     .now_ns = now_ns,
		                     .nr_blocked = nr_blocked,
		                     .allowance_ns = allowance_ns };

	search->nr_found = search->check_ns = search->sweep_ns = 0;
	forget_old_candidates(search, now_ns);
	check_candidates(&round);
	look_further(&round);
}

void xp_search_clear(struct xp_search *search)
{
	free(search->candidates.items);
	*search = (struct xp_search){ .threads = search->threads };
}

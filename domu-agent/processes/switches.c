// SPDX-License-Identifier: GPL-3.0-or-later
// A CPU's runs, in order of time.
#include "domu-agent/processes/switches.h"

#include <string.h>

#include "lib/util/sort.h"

static void forget_half(struct xp_switches *log)
{
	const size_t half = log->runs.count / 2;

	log->runs.count -= half;
	memmove(log->runs.items, log->runs.items + half, log->runs.count * sizeof(struct xp_run));
}

void xp_switches_enter(struct xp_switches *log, uint32_t pid, uint32_t tid, uint64_t time,
                       size_t limit)
{
	if (log->runs.count >= limit)
		forget_half(log);
	XP_PUSH(&log->runs, (struct xp_run){ .start = time, .pid = pid, .tid = tid });
}

void xp_switches_leave(struct xp_switches *log, uint64_t time)
{
	if (log->runs.count)
		log->runs.items[log->runs.count - 1].end = time;
}

void xp_switches_forget(struct xp_switches *log, uint64_t time)
{
	if (log->runs.count > 1 && log->runs.items[log->runs.count / 2].start < time)
		forget_half(log);
}

static size_t count_started_by(const struct xp_switches *log, uint64_t time)
{
	return xp_count_up_to(log->runs.items, log->runs.count, sizeof(struct xp_run), time);
}

size_t xp_switches_find(const struct xp_switches *log, struct xp_time_bounds when,
                        const struct xp_run **first)
{
	const size_t started = count_started_by(log, when.earliest);

	if (!started)
		return 0;
	*first = &log->runs.items[started - 1];
	return count_started_by(log, when.latest) - started + 1;
}

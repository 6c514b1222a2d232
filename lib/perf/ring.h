// SPDX-License-Identifier: GPL-3.0-or-later
// Linux's perf events, and the ring through which one CPU's records come.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "lib/util/base.h"

/** What a sample has after its address, if it has one, and what ends every other record. */
struct xp_perf_stamp {
	uint32_t pid, tid;
	uint64_t time; // by xp_perf_now()
};

/** All zeros is closed. */
struct xp_perf_ring {
	struct perf_event_mmap_page *page;
	size_t size;
	bool has_addresses; // its samples begin with PERF_SAMPLE_IP
};

typedef void xp_perf_record_fn(void *context, const struct perf_event_header *record);

/** The clock that stamps records. NTP does not slew it. */
uint64_t xp_perf_now(void);
/** Open @event, with a stamp on each record. Returns its descriptor, or -1. */
int xp_perf_open(struct perf_event_attr event, pid_t tid, int cpu);
/** An event that counts nothing. If it follows @tasks, it tells of forks, execs and mappings. */
struct perf_event_attr xp_perf_dummy(bool follows_tasks, size_t ring_size);
/** How long the dummy event @fd has been enabled, and how much of that on its CPU. */
bool xp_perf_read_times(int fd, uint64_t *enabled_ns, uint64_t *running_ns);
/** False once the CPU of the CPU-wide dummy event @fd has been offline, which ends it for good. */
bool xp_perf_is_alive(int fd);

/** @size is a power of two, of a page or more. This sets errno if it fails. */
bool xp_perf_ring_map(struct xp_perf_ring *ring, int fd, size_t size);
void xp_perf_ring_unmap(struct xp_perf_ring *ring);
/** Take each record up to time @until. Returns false if the kernel may have dropped any. */
bool xp_perf_ring_drain(struct xp_perf_ring *ring, uint64_t until, xp_perf_record_fn *take,
                        void *context);

/** For a record of a ring that has no addresses. */
static inline const struct xp_perf_stamp *xp_perf_stamp_of(const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return (const struct xp_perf_stamp *)(record + 1);
	return (const struct xp_perf_stamp *)((const char *)record + record->size) - 1;
}

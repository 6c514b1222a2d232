// SPDX-License-Identifier: GPL-3.0-or-later
// Following the domain's forks, execs, mappings and, if asked, context switches.
#pragma once

#include "domu-agent/processes/cgroups.h"
#include "domu-agent/processes/perf_ring.h"
#include "domu-agent/processes/switches.h"
#include "lib/process/tasks.h"
#include "lib/protocol/perf.h"

struct xp_sideband_cpu {
	struct xp_perf_feed task_feed, switch_feed;
	struct xp_switches switches;
};

struct xp_sideband {
	struct xp_tasks tasks;
	struct xp_regions *generated; // BPF programs and the kernel's trampolines
	struct xp_cgroups cgroups;
	bool follows_switches;
	uint64_t updated; // all records up to this time are in
	int fd;           // readable when a ring is filling

	size_t nr_cpus, ring_size;
	struct xp_sideband_cpu *cpus;
	size_t moved_tid_offset; // in the raw record of a move
	int uevents_fd;
	uint64_t uevents;
	XP_ARRAY(char) records;
	XP_ARRAY(size_t) order;
};

XP_RESULT xp_sideband_open(bool follow_switches, struct xp_sideband **out);
/** One with no rings of its own, which knows no process until it is fed. */
struct xp_sideband *xp_sideband_new_fed(void);
/** Take the @size bytes of records that follow @head. False if they are malformed. */
bool xp_sideband_feed(struct xp_sideband *sideband, const struct xenprof_records *head,
                      size_t size);
void xp_sideband_drop(struct xp_sideband **sideband);
/** Take in the records so far, and forget what ended before @horizon. */
void xp_sideband_update(struct xp_sideband *sideband, uint64_t horizon);

static inline bool xp_sideband_is_fed(const struct xp_sideband *sideband)
{
	return !sideband->nr_cpus;
}

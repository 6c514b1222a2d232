// SPDX-License-Identifier: GPL-3.0-or-later
// What the caller of a reader wants kept, and wants to be told.
#pragma once

#include "lib/recording/index/sums.h"
#include "lib/recording/tables.h"
#include "lib/waits/schedule.h"

/** Gets samples in the file's order. Their sites are defined by then. */
typedef void xp_samples_callback(void *context, const struct xp_recording *recording,
                                 const struct xp_sample *samples, size_t count);

typedef void xp_off_cpu_callback(void *context, const struct xp_recording *recording,
                                 const struct xp_off_cpu_sample *samples, size_t count);

/** Gets each span of the schedule, in order of time. */
typedef void xp_schedule_callback(void *context, const struct xp_recording *recording,
                                  const struct xp_schedule *schedule);

/** What a reader may do without. Sites that differ in nothing else then become one. */
enum xp_omission {
	XP_OMIT_PROCESS_IDS = 1, // pids and tids, and the address spaces of known threads
	XP_OMIT_VCPUS = 2,       // but not the host's
	XP_OMIT_REPLAY = 4, // xp_recording_replay(), which needs a word for each site in the file
	XP_OMIT_OFFSETS =
		8, // in functions that have a name: such a frame is at the function's start
	XP_OMIT_CALLERS = 16, // of user frames. Those of a kernel's frames tell idling from work
};

/**
 * Called before each record of totals, and after the last. The recording's totals and vCPUs then
 * belong together, but count from the session's start even if the file was trimmed.
 */
typedef void xp_progress_callback(void *context, const struct xp_recording *recording);

struct xp_read_options {
	unsigned int omissions;
	xp_samples_callback *on_samples;                                         // or NULL
	xp_progress_callback *on_progress;                                       // or NULL
	xp_off_cpu_callback *on_off_cpu;                                         // or NULL
	xp_schedule_callback *on_schedule;                                       // or NULL
	void (*on_sums)(void *context, const struct xp_sum *sums, size_t count); // or NULL
	void *context;
	// Unless it is empty, what lies well outside this may be left unread. The recording's vCPUs
	// then mean nothing after the last progress, but its totals are those of the whole file.
	struct xp_span window;
};

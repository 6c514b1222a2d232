// SPDX-License-Identifier: GPL-3.0-or-later
// Loading a chosen part of a recording: a window of time, an event, and filters on keys.
#pragma once

#include "lib/profile/keys.h"
#include "lib/profile/load.h"

/** Each filter is a list of names or globs with commas between, or NULL. */
struct xp_selection {
	const char *domain, *layer, *process, *thread, *pid, *tid, *image, *symbol, *vcpu, *cpu;
	const char *cgroup, *container, *event, *host;
	const char *const
		*more_paths; // recordings and directories to merge, ending in NULL; or NULL
	struct xp_period period;
	struct xp_window window; // in place of a period, for one file
	uint64_t interval_ns;    // of the key `time`, or 0 to have it chosen
	struct xp_image_options images;
	unsigned int states;    // enum xp_shown, or 0 for CPU time
	bool picks_payers;      // domains are chosen with the work that others did for them
	unsigned int needs;     // enum xp_need, beyond what the keys and filters need
	unsigned int omissions; // XP_OMIT_OFFSETS and XP_OMIT_CALLERS, if the caller can do without
	bool will_replay;       // the caller needs xp_profile_replay()
	xp_progress_callback *on_progress; // as in struct xp_scope
	xp_schedule_callback *on_schedule; // likewise, for one file
	void *context;
};

/**
 * Load what @selection picks from @path, a recording or a directory of them, ready to be grouped by
 * @keys, which may be NULL. Unless they include `event`, only one event is left. CPUs, vCPUs and
 * process ids are known only if a key or a filter needs them.
 */
XP_RESULT xp_selection_load(const struct xp_selection *selection, const char *path,
                            const struct xp_keys *keys, struct xp_profile **out);

/** Its two halves: first only the time and the event are chosen, and then the rest. */
XP_RESULT xp_selection_load_unfiltered(const struct xp_selection *selection, const char *path,
                                       const struct xp_keys *keys, struct xp_profile **out);
XP_RESULT xp_selection_filter(const struct xp_selection *selection, struct xp_profile *profile);

/** A label of @profile that gives the filters on keys as options. It is empty if there are none. */
const char *xp_selection_describe(const struct xp_selection *selection, struct xp_profile *profile);

/** Keep the entries whose @key matches @list, or else those whose key does not. */
void xp_profile_filter_by(struct xp_profile *profile, const struct xp_key *key, const char *list,
                          bool keeps_matches);

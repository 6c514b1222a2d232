// SPDX-License-Identifier: GPL-3.0-or-later
// The history's recordings, as the exporter last saw them.
#pragma once

#include "lib/util/error.h"
#include "lib/util/intern.h"

/** Each is known by the time in its name. All zeros is empty. */
struct xp_recordings {
	XP_ARRAY(uint64_t) closed; // in order
	uint64_t open;             // that which is being written, or 0
	// Those from before the clock was set back. They must not count again when it reaches them.
	struct xp_intern outdated;
};

/** List the directory that is open at @fd again. */
XP_RESULT xp_recordings_list(struct xp_recordings *recordings, int fd);
void xp_recordings_clear(struct xp_recordings *recordings);
/** Notice if the open one has been closed. */
void xp_recordings_refresh(struct xp_recordings *recordings);
/** The index of the first closed one that is later than @unix_ns. */
size_t xp_recordings_after(const struct xp_recordings *recordings, uint64_t unix_ns);
/** The last closed one, or 0. */
uint64_t xp_recordings_last(const struct xp_recordings *recordings);

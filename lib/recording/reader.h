// SPDX-License-Identifier: GPL-3.0-or-later
// Reading a recording. Definitions are kept, with ids that span its epochs; samples stream past.
#pragma once

#include "lib/recording/read_options.h"
#include "lib/recording/tables.h"
#include "lib/util/error.h"

/** Read @path up to its last whole chunk. @callback may be NULL. */
XP_RESULT xp_recording_read(const char *path, xp_samples_callback *callback, void *context,
                            struct xp_recording **out);

XP_RESULT xp_recording_read_with(const char *path, const struct xp_read_options *options,
                                 struct xp_recording **out);

// The same in steps, for a caller that chooses its window by the recording's times.
XP_RESULT xp_recording_open(const char *path, struct xp_recording **out);
/**
 * Fill in the start, the end and the clock, and the two starts in the session. A file with no index
 * is read through for that. With @forgives_damage the file is taken to be cut where it is damaged.
 * One with no whole chunk is XP_ERR_NOT_FOUND then.
 */
XP_RESULT xp_recording_measure(struct xp_recording *recording, bool forgives_damage);
/** Once. The window counts only if the recording was measured. */
XP_RESULT xp_recording_scan(struct xp_recording *recording, const struct xp_read_options *options);

/** Give the same samples to another callback, even if the file has since grown or been replaced. */
XP_RESULT xp_recording_replay(struct xp_recording *recording, xp_samples_callback *callback,
                              void *context);
/** Release the definitions, and keep only what a replay needs. */
void xp_recording_shed(struct xp_recording *recording);
/** One that is empty, and has no file. */
struct xp_recording *xp_recording_new(void);
void xp_recording_drop(struct xp_recording **recording);

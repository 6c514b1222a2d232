// SPDX-License-Identifier: GPL-3.0-or-later
// The recording that an agent keeps of its own domain, for a tenant with no access to dom0.
#pragma once

#include "lib/process/frame_ref.h"

struct xp_own_recording;

/** Fail now if @path could not be written later. */
XP_RESULT xp_own_recording_check(const char *path);
/** Move the recording of this agent's last session, if it had one, to PATH.old. */
void xp_own_recording_keep_last(const char *path);
/** A recording that this agent wrote earlier is kept as PATH.old. */
XP_RESULT xp_own_recording_start(const char *path, const struct xenprof_start *start,
                                 bool has_driver, struct xp_own_recording **out);
/** Late names, which are a site with no sample. */
void xp_own_recording_add_names(struct xp_own_recording *recording,
                                const struct xp_description *names);
void xp_own_recording_drop(struct xp_own_recording **recording);

void xp_own_recording_add(struct xp_own_recording *recording,
                          const struct xenprof_question *question,
                          const struct xp_description *description);
/** Write what is waiting, if a second has passed or there is much of it. */
XP_RESULT xp_own_recording_flush(struct xp_own_recording *recording);
/** @stop is NULL if the session did not end in the usual way. */
XP_RESULT xp_own_recording_finish(struct xp_own_recording *recording,
                                  const struct xenprof_stop *stop);

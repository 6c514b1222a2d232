// SPDX-License-Identifier: GPL-3.0-or-later
// For drain.c: a child process that plays every guest's agent, and xenstored between them and us.
#pragma once

#include "tests/unit/support/rig.h"

#define GUESTS 1000
#define GUEST_SHARED_BYTES ((2 + XENPROF_MAX_STREAM_PAGES + XENPROF_ANSWER_PAGES) * 4096L)

/** Give each of the rig's domains an agent, on shared rings as in a session. */
void guests_start(struct xp_rig *rig);
/** Turn the session's loop until no agent has more to say. */
void guests_serve(struct xp_rig *rig);
/** Call before xp_rig_finish(). */
void guests_stop(void);

// SPDX-License-Identifier: GPL-3.0-or-later
// Names from a perf map that was written after its samples had been answered.
#pragma once

#include "domu-agent/session/own_recording.h"
#include "lib/process/tasks.h"

struct xp_late_names;

/** Note from now on the generated code that has no name. @tasks must outlive the result. */
struct xp_late_names *xp_late_names_new(struct xp_tasks *tasks);
void xp_late_names_drop(struct xp_late_names **names);

/** Name that of processes that have ended, or with @is_last of all. @recording may be NULL. */
void xp_late_names_send(struct xp_late_names *names, bool is_last, struct xp_answerer *answerer,
                        struct xp_own_recording *recording);

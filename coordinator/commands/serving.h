// SPDX-License-Identifier: GPL-3.0-or-later
// What `xenprof serve` has the coordinator do. Users do not type these.
#pragma once

#include "lib/util/command.h"

/** One session into the history at -o. --max-size is that of the whole history. */
extern const struct xp_command xp_serve_session_command;
/** Run a command while that session is off. */
extern const struct xp_command xp_serve_pause_command;

// SPDX-License-Identifier: GPL-3.0-or-later
// What the processes of `xenprof serve` agree on.
#pragma once

// The coordinator's commands for it.
#define XP_SERVE_SESSION "serve-session"
#define XP_SERVE_PAUSE "serve-pause"

#define XP_EXPORTER "xenprof-exporter"

// A recording ends early at this part of the history's size, so that there are old ones to delete.
#define XP_FILES_IN_HISTORY 16

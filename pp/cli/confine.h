// SPDX-License-Identifier: GPL-3.0-or-later
// Reading recordings and images without privileges. A process that has none does the work itself.
#pragma once

#include "lib/sandbox/sandbox.h"
#include "lib/util/command.h"

#define XP_GMON_FILE "gmon.out"

/** What a command may open besides programs, and the files on its command line. */
enum xp_access {
	XP_READS_SOURCES = 1,
	XP_READS_SESSIONS = 2, // OProfile's, which are recordings in a directory
	XP_WRITES_GMON = 4,    // gmon.out, unless -o gives another
};

/** As xp_command_run(), but the work may open only what its command line and @access allow. */
XP_RESULT xp_command_run_confined(const struct xp_command *command, unsigned int access,
                                  const char *title, int argc, const char **argv);
/** Run @work(@context), which may read the file @input and keeps @kept_fd, unless that is -1. */
XP_RESULT xp_run_confined(const char *input, int kept_fd, xp_sandbox_work *work, void *context);

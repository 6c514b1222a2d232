// SPDX-License-Identifier: GPL-3.0-or-later
// Sending a command's output to a file.
#pragma once

#include "lib/error.h"

/** Fail if writing @output would destroy @input. */
XP_RESULT xp_check_distinct(const char *output, const char *input);
/** Point stdout at @path, unless that is NULL or "-". It may not be the file @input. */
XP_RESULT xp_redirect_output(const char *path, const char *input);
/** The error for a write that has just failed. */
XP_RESULT xp_output_failure(void);
/** Join @path to @directory, which no .. in it can leave, and make the directories on the way. */
XP_RESULT xp_make_path_below(const char *directory, const char *path, char **out);

// SPDX-License-Identifier: GPL-3.0-or-later
// Running one of the coordinator's commands to its end.
#pragma once

#include "lib/util/error.h"

/** If it fails, its output is the error. Otherwise that goes to stderr, if @is_shown. */
XP_RESULT xp_run_coordinator(const char *const *arguments, bool is_shown);

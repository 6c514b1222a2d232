// SPDX-License-Identifier: GPL-3.0-or-later
// Checking --top, for the commands that print tables.
#pragma once

#include "lib/util/error.h"
#include "lib/view/table.h"

/** Check the argument of --top. */
XP_RESULT xp_check_top(int top);

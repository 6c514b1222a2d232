// SPDX-License-Identifier: GPL-3.0-or-later
// OProfile's spelling of events.
#pragma once

#include "lib/util/error.h"

#define XP_OP_EVENT_SYNTAX "NAME:COUNT[:UNITMASK[:KERNEL[:USER]]]"
#define XP_OP_TIMER "cpu-clock" // as TIMER is translated

/** List @events, which ends in NULL, for --event. Free the list with g_free(). */
XP_RESULT xp_op_translate_events(const char *const *events, char **out);

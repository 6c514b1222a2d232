// SPDX-License-Identifier: GPL-3.0-or-later
// The sink of `serve`: a recording for each minute of the clock, in one directory.
#pragma once

#include "coordinator/sinks/sink.h"

/**
 * A recording ends early once it has @file_bytes, unless that is 0. Others delete the old ones.
 * While nothing can be written, flushes drop what they get, and succeed. @directory must outlive
 * the result.
 */
XP_RESULT xp_history_sink_open(const char *directory, uint64_t file_bytes, struct xp_sink **out);

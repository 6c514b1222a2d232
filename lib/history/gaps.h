// SPDX-License-Identifier: GPL-3.0-or-later
// Writing down why a history has a gap.
#pragma once

#include "lib/util/base.h"

#define XP_GAP_FULL_DISK "the disk was full"

uint64_t xp_real_time_ns(void);
/** Say that from @unix_ns on nothing was recorded. On a full disk this may leave an empty file. */
void xp_gap_write(const char *directory, uint64_t unix_ns, const char *reason);
/** The same from now on, unless the history already ends in a gap with this reason. */
void xp_gap_begin(const char *directory, const char *reason);
/** If the history ends in a recording, then its session had no time to say why it ended. */
void xp_gap_explain_last(const char *directory);

// SPDX-License-Identifier: GPL-3.0-or-later
// An Arm CPU's events, as Linux lists them. Elsewhere there are none.
#pragma once

#include "lib/util/base.h"

/** The raw code of the event that Arm or perf calls @name, in any case. */
bool xp_arm_event_code(const char *name, uint64_t *code);
/** For `xenprof events`. */
void xp_arm_print_events(void);

// SPDX-License-Identifier: GPL-3.0-or-later
// Event names, as perf, OProfile and the CPU vendors spell them, and their encodings.
#pragma once

#include "lib/command.h"
#include "lib/recording.h"

#include "abi/control.h"

struct xp_event_choice {
	char name[XENPROF_NAME_BYTES];
	struct xenprof_counter counter;
	uint64_t period_ns; // 0 for an event that is no clock
};

/** Encode NAME[:COUNT] for the CPU of @info. With no count, aim at @hz. */
XP_RESULT xp_event_parse(const char *text, unsigned int hz, const struct xenprof_info *info,
                         struct xp_event_choice *out);

extern const struct xp_command xp_events_command;

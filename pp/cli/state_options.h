// SPDX-License-Identifier: GPL-3.0-or-later
// The options that choose time off the CPU, in place of CPU time or beside it.
#pragma once

#include <popt.h>

extern const struct poptOption xp_state_options[];

#define XP_STATE_OPTIONS                                                                           \
	{                                                                                          \
		NULL, '\0', POPT_ARG_INCLUDE_TABLE, (void *)xp_state_options, 0,                   \
			"Time off the CPU:", NULL                                                  \
	}

/** What those options chose: an enum xp_shown, or 0 for CPU time. */
unsigned int xp_given_states(void);

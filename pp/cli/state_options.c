// SPDX-License-Identifier: GPL-3.0-or-later
// --blocked, --off-cpu and --wall-clock. Each command gives --waiting a meaning of its own.
#include "pp/cli/state_options.h"

#include <stddef.h>

#include "lib/profile/off_cpu/times.h"

static unsigned int given;

const struct poptOption xp_state_options[] = {
	{ "blocked", '\0', POPT_BIT_SET, &given, XP_SHOW_BLOCKED,
	  "threads' uninterruptible sleep, and vCPUs' waits for QEMU", NULL },
	{ "off-cpu", '\0', POPT_BIT_SET, &given, XP_SHOW_OFF_CPU,
	  "those, and vCPUs' waits for a CPU", NULL },
	{ "wall-clock", '\0', POPT_BIT_SET, &given, XP_SHOW_WALL_CLOCK,
	  "all of those, and the CPU time that is not idle", NULL },
	POPT_TABLEEND
};

unsigned int xp_given_states(void)
{
	return given;
}

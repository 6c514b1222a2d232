// SPDX-License-Identifier: GPL-3.0-or-later
// What a process and all its descendants cost, by /proc.
#pragma once

#include <sys/types.h>

#include "lib/util/base.h"

struct xp_cost {
	double cpu_seconds; // also of those that have ended
	uint64_t resident_bytes;
};

/** False if /proc does not show @root. */
bool xp_cost_measure(pid_t root, struct xp_cost *out);

// SPDX-License-Identifier: GPL-3.0-or-later
// Who takes the samples that an agent is asked about.
#pragma once

enum xp_sampler {
	XP_BY_XEN,
	XP_BY_PERF,     // of the whole machine
	XP_BY_PERF_FED, // of some processes, whose forks, execs and mappings come with their
	                // samples
};

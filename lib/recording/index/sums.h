// SPDX-License-Identifier: GPL-3.0-or-later
// What the summary of a recording holds in place of samples and accounting.
#pragma once

#include "lib/util/base.h"

/** The CPU time of one site, in the interval that begins at @time_ns. */
struct xp_sum {
	uint64_t time_ns, ns, samples;
	uint32_t site;
	uint32_t layer; // as reports have it: idle, lost and unobserved follow XENPROF_LAYER_USER
};

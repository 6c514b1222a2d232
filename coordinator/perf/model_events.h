// SPDX-License-Identifier: GPL-3.0-or-later
// A CPU model's own events, as libpfm encodes them for perf.
#pragma once

#include "lib/util/error.h"

/** As in struct perf_event_attr. */
struct xp_perf_code {
	uint32_t type;
	uint64_t config, config1;
};

XP_RESULT xp_perf_encode_model_event(const char *name, struct xp_perf_code *out);

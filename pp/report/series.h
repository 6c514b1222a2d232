// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof report --by=time`.
#pragma once

#include "lib/profile/selection.h"
#include "lib/view/table.h"

struct xp_series_request {
	const char *const *operands; // as they were typed
	const char *interval;        // likewise, or NULL
	const struct xp_keys *keys;  // one of which is `time`
	enum xp_table_format format;
	size_t top; // or 0
};

XP_RESULT xp_report_series(const struct xp_series_request *request);

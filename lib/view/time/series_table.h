// SPDX-License-Identifier: GPL-3.0-or-later
// A series as a table.
#pragma once

#include "lib/profile/keys.h"
#include "lib/view/table.h"

/** Where a row or an interval begins, as a label. A script gets RFC 3339 if there is a date. */
const char *xp_series_time_label(struct xp_profile *profile, uint64_t shown_ns,
                                 enum xp_table_format format);

/**
 * The rows by @keys, one of which is `time`, in order of time; or the @top heaviest, unless that is
 * 0. @rates are from xp_interval_rates(). It renumbers the entries' intervals, so call it last.
 */
struct xp_table *xp_series_table(struct xp_profile *profile, const struct xp_keys *keys,
                                 const double *rates, enum xp_table_format format, size_t top);

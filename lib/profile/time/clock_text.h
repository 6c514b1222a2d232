// SPDX-License-Identifier: GPL-3.0-or-later
// Times and durations as text. The caller frees each result.
#pragma once

#include "lib/recording/index/clock.h"

/** The local zone's seconds east of UTC, at @unix_s. */
long xp_zone_offset(int64_t unix_s);

/** In the local zone, such as 2027-01-03 02:13:05 CET. */
char *xp_local_time_text(uint64_t unix_ns, bool has_ms);
/** As RFC 3339, such as 2027-01-03T01:13:05.250Z. */
char *xp_utc_time_text(uint64_t unix_ns);
/** As --time takes it, in the local zone, such as 2027-01-03T02:13:05..02:13:10. */
char *xp_span_option_text(struct xp_span span);
/** Such as 5 s, or 1 h 30 min. */
char *xp_duration_text(uint64_t ns);

/** Parse seconds, or numbers with the units ms, s, m, h and d, such as 1h30m. */
bool xp_parse_duration(const char *text, uint64_t *ns);

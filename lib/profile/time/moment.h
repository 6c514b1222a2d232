// SPDX-License-Identifier: GPL-3.0-or-later
// A date or a time of day as it was typed, and the instants that it may mean.
#pragma once

#include "lib/util/base.h"

#define XP_DAY_S 86400

/** All zeros is an end that was left out. */
struct xp_moment {
	bool has_date, has_time, has_offset;
	int64_t day; // since 1970
	uint64_t ns_of_day;
	uint64_t precision_ns; // a day, a minute or a second
	long offset_s;         // east of UTC
	char zone[8];          // an abbreviation, which the local zone must have then; or empty
};

static inline bool xp_moment_is_set(const struct xp_moment *moment)
{
	return moment->has_date || moment->has_time;
}

/**
 * Parse [DATE] [HH:MM[:SS[.FRACTION]] [ZONE]]. Unless @is_delimited, -HH:MM could begin the end of
 * a range, and is a zone only where RFC 3339 has it.
 */
bool xp_moment_parse(const char *text, bool is_delimited, struct xp_moment *out);

/** The number of the day that @unix_ns is in, in @moment's zone. */
int64_t xp_moment_day_of(const struct xp_moment *moment, uint64_t unix_ns);

struct xp_instants {
	uint64_t ns[2]; // the earlier first. With none, the first is when it would have been
	size_t count;   // a change of the zone's offset skips some times, and repeats others
};

/** When @moment's time of day came on @day. */
struct xp_instants xp_moment_on(const struct xp_moment *moment, int64_t day);

// SPDX-License-Identifier: GPL-3.0-or-later
// The time that a user asks for, before a recording has said when it was made.
#pragma once

#include "lib/profile/time/moment.h"
#include "lib/recording/index/clock.h"
#include "lib/util/error.h"

enum xp_period_kind {
	XP_PERIOD_ALL,
	XP_PERIOD_SECONDS, // @span, since the session's start
	XP_PERIOD_LAST,    // @length_ns, up to the end of what was recorded
	XP_PERIOD_UNIX,    // @span, since 1970
	XP_PERIOD_TYPED,   // from @from, to @to or for @length_ns
};

/** All zeros is all of the time. */
struct xp_period {
	enum xp_period_kind kind;
	struct xp_span span;
	uint64_t length_ns;
	struct xp_moment from, to;
	const char *text; // as it was typed
};

static inline struct xp_period xp_period_between(uint64_t from_unix_ns, uint64_t to_unix_ns)
{
	return (struct xp_period){ .kind = XP_PERIOD_UNIX, .span = { from_unix_ns, to_unix_ns } };
}

static inline struct xp_period xp_period_last(uint64_t ns)
{
	return (struct xp_period){ .kind = XP_PERIOD_LAST, .length_ns = ns };
}

/** Parse the value of --time. @text must outlive the result. */
XP_RESULT xp_period_parse(const char *text, struct xp_period *out);
/**
 * The part of @recorded, which is in the time since 1970, that @period means. A time with no date
 * is the latest such. If there is no part, the error is XP_ERR_NOT_FOUND, and is about @name.
 */
XP_RESULT xp_period_resolve(const struct xp_period *period, const char *name,
                            struct xp_span recorded, struct xp_span *out);

// SPDX-License-Identifier: GPL-3.0-or-later
// Equal slices of time, and sharing among them what happened in a span.
#pragma once

#include <math.h>
#include <stdint.h>

struct xp_slices {
	uint64_t start_ns, duration_ns; // of them all
	uint32_t count;
};

/** Go through it by raising `slice` until it reaches `end`. */
struct xp_spread {
	double from, to; // in slices
	uint32_t slice, end;
};

/** What lies outside @slices is in none of them. */
static inline struct xp_spread xp_spread_over(struct xp_slices slices, uint64_t from_ns,
                                              uint64_t to_ns)
{
	const double per_ns = slices.count / (double)slices.duration_ns;
	const double from = (double)(int64_t)(from_ns - slices.start_ns) * per_ns;
	const double to = from + (to_ns > from_ns ? (double)(to_ns - from_ns) : 1) * per_ns;

	return (struct xp_spread){ .from = from,
		                   .to = to,
		                   .slice = fmin(fmax(from, 0), slices.count),
		                   .end = fmin(fmax(ceil(to), 0), slices.count) };
}

/** The fraction that lies in the current slice. */
static inline double xp_spread_part(const struct xp_spread *spread)
{
	const double length = spread->to - spread->from;

	return length > 0 ? (fmin(spread->to, spread->slice + 1.0) -
	                     fmax(spread->from, spread->slice)) /
	                            length
	                  : 1;
}

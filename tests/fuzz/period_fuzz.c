// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes the parser of --time, and the finding of whatever it accepts.
#include <assert.h>
#include <string.h>

#include "lib/profile/time/period.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	// Three days around the end of summer time in 2027.
	const struct xp_span recorded = { 1824811200 * XP_NS_PER_S, 1825070400 * XP_NS_PER_S };
	XP_AUTO_FREE char *text = memcpy(xp_alloc(size + 1, 1), data, size);
	struct xp_period period;
	struct xp_span span = { 0 };

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
	XP_AUTO(xp_error) error = xp_period_parse(text, &period);

	error = error ?: xp_period_resolve(&period, "it", recorded, &span);
	if (error)
		assert(error->remedy);
	else
		assert(xp_span_ns(span) && span.from_ns >= recorded.from_ns &&
		       span.to_ns <= recorded.to_ns);
	return 0;
}

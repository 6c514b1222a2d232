// SPDX-License-Identifier: GPL-3.0-or-later
// Turning Xen's system time into this kernel's, by intersecting what each observation allows.
#include "domu-agent/system/guest_clock.h"

// Both clocks scale one TSC, but Xen keeps correcting its scale. With the driver the time only
// orders mappings, and the usual 15 parts in a million will do. Without, it picks the process, so
// allow the 500 of a badly calibrated host.
#define USUAL_DRIFT_SHIFT 16
#define WORST_DRIFT_SHIFT 11

int64_t xp_file_age_ns(struct timespec stamp)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (now.tv_sec - (uint64_t)stamp.tv_sec) * XP_NS_PER_S + now.tv_nsec - stamp.tv_nsec;
}

struct xp_time_bounds xp_guest_clock_convert(const struct xp_guest_clock *clock, uint64_t xen_ns)
{
	if (clock->is_own)
		return xp_time_exactly(xen_ns);
	const uint64_t elapsed = xen_ns - clock->xen_ns;
	const uint64_t drift = ((int64_t)elapsed < 0 ? -elapsed : elapsed) >>
	                       (clock->is_exact ? USUAL_DRIFT_SHIFT : WORST_DRIFT_SHIFT);
	const int64_t earliest = clock->when.earliest + elapsed - drift;
	const int64_t latest = clock->when.latest + elapsed + drift;

	if (!clock->is_set || latest < earliest)
		return (struct xp_time_bounds){ .latest = INT64_MAX };
	return (struct xp_time_bounds){ .earliest = XP_MAX(earliest, 0),
		                        .latest = XP_MAX(latest, 0) };
}

void xp_guest_clock_observe(struct xp_guest_clock *clock, uint64_t xen_ns,
                            struct xp_time_bounds when)
{
	const struct xp_time_bounds expected = xp_guest_clock_convert(clock, xen_ns);
	const struct xp_time_bounds both = { .earliest = XP_MAX(expected.earliest, when.earliest),
		                             .latest = XP_MIN(expected.latest, when.latest) };

	// When they disagree, a clock has jumped, and the past is no guide.
	clock->when = both.earliest <= both.latest ? both : when;
	clock->xen_ns = xen_ns;
	clock->is_set = true;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Turning a recording's off-CPU samples into domains' totals and, if the scope asks, into entries.
#pragma once

#include "lib/profile/profile.h"

struct xp_off_cpu;

/** @scope must outlive the result. */
struct xp_off_cpu *xp_off_cpu_new(const struct xp_scope *scope);
void xp_off_cpu_drop(struct xp_off_cpu **off_cpu);
void xp_off_cpu_take(struct xp_off_cpu *off_cpu, const struct xp_recording *recording,
                     const struct xp_off_cpu_sample *samples, size_t count);
/** Call this once @profile has its entries of CPU time. It may replace them. */
XP_RESULT xp_off_cpu_finish(struct xp_off_cpu *off_cpu, struct xp_profile *profile);

/** The CPU of the entry for @sample, if CPUs are split. A blocked thread is on none. */
static inline uint16_t xp_off_cpu_cpu(const struct xp_site *site,
                                      const struct xp_off_cpu_sample *sample)
{
	return site->cause.kind == XENPROF_CAUSE_BLOCKED ? XP_NO_CPU : sample->cpu;
}

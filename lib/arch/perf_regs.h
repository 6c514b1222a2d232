// SPDX-License-Identifier: GPL-3.0-or-later
// The registers that perf_event_open copies with a sample, as a capture holds them.
#pragma once

#include "lib/arch/registry.h"

/** @values are those of @arch's perf_regs_mask, in perf's order. They fill all of @regs. */
static inline void xp_regs_from_perf(const struct xp_arch *arch, const uint64_t *values,
                                     uint64_t regs[XENPROF_NR_REGS])
{
	for (size_t i = 0; i < XENPROF_NR_REGS; i++)
		regs[arch->perf_regs[i]] = values[i];
}

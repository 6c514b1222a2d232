// SPDX-License-Identifier: GPL-3.0-or-later
// pprof's gzipped protocol buffer: of a whole export, or of as much of a profile as a store takes.
#pragma once

#include "lib/export/export.h"
#include "lib/export/stacks/groups.h"

extern const struct xp_export_format xp_pprof_format;

struct xp_pprof_part {
	size_t first,
		end;  // of the groups that may be written; then @end is after the last that was
	size_t bytes; // it ends once it has so many, before compression; then how many it has
	uint64_t unix_ns;
};

/** Write at least one group. The caller checks @out for errors. */
void xp_pprof_write_part(const struct xp_groups *groups, struct xp_pprof_part *part, FILE *out);

// SPDX-License-Identifier: GPL-3.0-or-later
// What the comments of `perf script --header` say of the machine.
#pragma once

#include "lib/recording/recording.h"
#include "pp/import/span.h"

/** All zeros is empty. */
struct xp_perf_header {
	char *host, *cpu_model, *architecture;
	uint64_t nr_cpus;
	bool is_in_command; // perf's command line, which may have newlines
};

/** Returns whether the trimmed @line was one of the header's, and so nothing else. */
bool xp_perf_header_take(struct xp_perf_header *header, struct xp_span line);
/** @session then points into @header. */
void xp_perf_header_apply(const struct xp_perf_header *header, struct xp_session_info *session);
void xp_perf_header_clear(struct xp_perf_header *header);

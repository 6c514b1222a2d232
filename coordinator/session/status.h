// SPDX-License-Identifier: GPL-3.0-or-later
// What a session tells its user as it runs.
#pragma once

#include "coordinator/domains/domain.h"
#include "coordinator/session/options.h"

struct xp_status {
	const char *source, *location;
	const char *reason, *note; // of a session of this machine alone; either may be NULL
	bool is_of_xen;
	uint64_t elapsed_ns;
	uint64_t kept, lost, unanswered; // samples
	const xp_domain_array *domains;
};

/** For `xenprof status`. */
char *xp_status_text(struct xp_status status);
/** Rewrite the line of progress, if standard error is a terminal. */
void xp_status_progress(const struct xp_options *options, struct xp_status status);
void xp_status_summary(const struct xp_options *options, struct xp_status status);

// SPDX-License-Identifier: GPL-3.0-or-later
// Running xenprof-agent for dom0, so that dom0 is active through the same code as any guest.
#pragma once

#include <sys/types.h>

#include "lib/util/error.h"

/** All zeros is none. */
struct xp_local_agent {
	const char *perf_option; // if the samples are of this machine alone, else NULL
	pid_t pid;
	int messages; // a file with its standard error
};

/** What messages call it. */
const char *xp_local_agent_title(const struct xp_local_agent *agent);
/** @vmlinux may be NULL. */
XP_RESULT xp_local_agent_start(struct xp_local_agent *agent, const char *vmlinux, int *socket);
/** Why it left before it greeted us, in its own words. */
XP_RESULT xp_local_agent_failure(struct xp_local_agent *agent);
void xp_local_agent_continue(const struct xp_local_agent *agent);
void xp_local_agent_end(struct xp_local_agent *agent);

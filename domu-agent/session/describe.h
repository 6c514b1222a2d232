// SPDX-License-Identifier: GPL-3.0-or-later
// From a question to all that the domain knows of it: thread, frames and the guest served.
#pragma once

#include "domu-agent/kernel/live_kernel.h"
#include "domu-agent/processes/current_task.h"
#include "lib/process/user_stack.h"

/** The session fills in the first four and owns them. */
struct xp_describer {
	struct xp_live_kernel *kernel;
	struct xp_sideband *sideband;
	struct xp_binaries *binaries;
	bool stacks;
	struct xp_guest_clock clock;
	struct xp_owners owners;
	uint64_t latest; // the time of the last sample
};

/** Fill in the thread of @out as @tid is now, and return what its user frames need. */
struct xp_user_context xp_describe_thread(const struct xp_describer *describer, uint32_t tid,
                                          struct xp_description *out);
/** @capture, which may be NULL, has been checked against the size of its message. */
void xp_describe(struct xp_describer *describer, const struct xenprof_question *question,
                 const struct xenprof_capture *capture, struct xp_description *out);

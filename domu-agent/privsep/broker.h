// SPDX-License-Identifier: GPL-3.0-or-later
// All that the agent's root process does for its parser.
#pragma once

#include "domu-agent/kernel/live_kernel.h"
#include "domu-agent/session/sampler.h"
#include "domu-agent/transport/question_ring.h"
#include "lib/sandbox/sandbox.h"

struct xp_agent {
	struct xp_live_kernel *kernel;
	const char *output, *vmlinux; // the options, or NULL
	enum xp_sampler sampler;
	int socket;                         // the parser's, to the coordinator or the relay
	struct xp_question_ring *questions; // from the relay; NULL if they come on the socket
	bool is_ready;                      // the parser has said so
};

struct xp_sandbox_policy xp_broker_policy(struct xp_agent *agent);

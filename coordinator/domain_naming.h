// SPDX-License-Identifier: GPL-3.0-or-later
// What a session keeps for each domain about its agent, and about the search for its kernel.
#pragma once

#include "lib/base.h"

struct xp_agent_state {
	struct xp_link *link; // before HELLO too
	char *token;          // of the last offer that we acted on
	uint64_t next_try_ns;
	uint64_t next_lookup_ns; // of a guest that it claims to serve
	uint32_t watch_events;   // in this tick
	bool changed, ever_came, missed, told, complained;
	uint64_t running_at_hello_ns;
};

struct xp_kernel_search {
	bool wanted;
	uint32_t tries;
	uint64_t next_try_ns;
};

// SPDX-License-Identifier: GPL-3.0-or-later
// The strings, frames and threads that one peer has defined, within abi/agent.h's limits.
#pragma once

#include "coordinator/naming/sites.h"
#include "lib/protocol/wire.h"

// Each has its id in the sink, which is good for one epoch.
struct xp_defined_string {
	uint32_t end; // in the text
	uint32_t id, epoch;
};

struct xp_defined_frame {
	struct xenprof_frame frame;
	uint32_t id, epoch;
	uint32_t callers, stack; // of the last stack that it was in; a stack of 0 is none
};

struct xp_defined_thread {
	struct xenprof_thread thread;
	uint32_t id, epoch;
};

struct xp_stack_level {
	uint32_t frame; // the peer's id
	uint32_t stack; // the sink's, for the stack that ends in it
};

/** All zeros is empty. A definition reaches the sink only when an answer uses it. */
struct xp_definitions {
	XP_ARRAY(char) text;
	XP_ARRAY(struct xp_defined_string) strings;
	XP_ARRAY(struct xp_defined_frame) frames;
	XP_ARRAY(struct xp_defined_thread) threads;
	XP_ARRAY(struct xp_stack_level) last; // answer's stack, outermost first
	uint32_t last_epoch;
};

/** Take a STRING, FRAME, THREAD or FORGET message. Any other is an error. */
XP_RESULT xp_definitions_add(struct xp_definitions *definitions, const struct xp_message *message);
/** The sink's ids, in this @detail, for @answer and the @count frames that follow it. */
XP_RESULT xp_definitions_name(struct xp_definitions *definitions, struct xp_sink *sink,
                              enum xp_detail detail, const struct xenprof_answer *answer,
                              size_t count, struct xp_naming *out);
void xp_definitions_clear(struct xp_definitions *definitions);

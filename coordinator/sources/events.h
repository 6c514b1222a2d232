// SPDX-License-Identifier: GPL-3.0-or-later
// Event names, as perf, OProfile and the CPU vendors spell them, and their encodings.
#pragma once

#include "lib/recording/recording.h"
#include "lib/util/error.h"

#include "abi/control.h"

// Unit mask and event.
#define XP_INTEL_CYCLES 0x003c
#define XP_INTEL_INSTRUCTIONS 0x00c0

struct xp_event_choice {
	char name[XENPROF_NAME_BYTES];
	struct xenprof_counter counter;
	uint64_t period_ns; // 0 for an event that is no clock
};

/** The parts of NAME[:LAYERS][:COUNT]. */
struct xp_event_text {
	char name[XENPROF_NAME_BYTES]; // with its layers
	char bare_name[512];
	uint32_t skips; // XENPROF_COUNTER_SKIP() of each layer that is left out
	bool has_count;
	uint64_t count;
};

struct xp_event_text xp_event_split(const char *text);
/** perf's name for a common event, however it is spelt; or else @name. */
const char *xp_event_usual_name(const char *name);

/** The event's number in @config, with AMD's upper four bits. */
static inline unsigned int xp_event_number(uint64_t config)
{
	return (config & 0xff) | (config >> 24 & 0xf00);
}

/** Encode NAME[:LAYERS][:COUNT] for the CPU of @info. With no count, aim at @hz. */
XP_RESULT xp_event_parse(const char *text, unsigned int hz, const struct xenprof_info *info,
                         struct xp_event_choice *out);

/** Print the code of an event of this CPU's, which is an x86. */
XP_RESULT xp_event_describe(const char *text);
/** List the common events that it has. */
void xp_events_print_common(void);
/** List those that libpfm knows for this CPU, of any architecture. */
void xp_events_print_models(void);

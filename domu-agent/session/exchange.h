// SPDX-License-Identifier: GPL-3.0-or-later
// One session's messages, apart from how they travel: questions in, answers out.
#pragma once

#include "domu-agent/session/describe.h"
#include "domu-agent/session/late_names.h"
#include "domu-agent/session/own_recording.h"
#include "domu-agent/session/sampler.h"
#include "lib/blocked/survey.h"
#include "lib/protocol/stack_changes.h"

struct xp_exchange {
	struct xp_wire out;
	bool has_started, has_stopped;
	bool is_local; // its coordinator has started it, and waits for its first look
	struct xp_own_recording *recording; // or NULL
	struct xp_describer describer;
	struct xp_survey *survey;
	const char *batches; // the memory that a session by perf shares, or NULL

	const char *output;
	int driver;
	struct xp_late_names *late_names;
	struct xp_answerer *answerer;
	struct xp_threads *threads;
	struct xp_stack_windows *windows; // NULL until changes are offered
	uint64_t ordered_ns, ordered;     // when surveys were: by Xen's clock, and by ours
	struct xenprof_start start;
	uint64_t asked, answered; // about the time; asked is 0 unless a reply is awaited
	uint32_t nr_times;
	struct xp_description description;
};

/** Begin following the domain, and queue HELLO. @output is the path of a recording, or NULL. */
XP_RESULT xp_exchange_new(struct xp_live_kernel *kernel, const char *output,
                          enum xp_sampler sampler, struct xp_exchange **out);
/** Read the symbols that every session needs. Send HELLO first, so that sampling does not wait. */
void xp_exchange_prepare(struct xp_exchange *exchange);
void xp_exchange_drop(struct xp_exchange **exchange);

/**
 * Catch up with the domain, and handle the whole messages in @bytes, which came just now and are
 * aligned to 8. *@used is their size.
 */
XP_RESULT xp_exchange_run(struct xp_exchange *exchange, const void *bytes, size_t size,
                          size_t *used);
/** Queue a question about the time, unless one is open. The reply shows that the peer lives. */
void xp_exchange_ask_time(struct xp_exchange *exchange);
/** Complete the recording, if one is still open. */
XP_RESULT xp_exchange_finish(struct xp_exchange *exchange, const struct xenprof_stop *stop);

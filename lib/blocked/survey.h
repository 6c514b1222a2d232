// SPDX-License-Identifier: GPL-3.0-or-later
// Sampling a domain's blocked threads, for its agent or its worker, within a fixed share of a CPU.
#pragma once

#include <poll.h>

#include "lib/blocked/threads.h"

#include "abi/off_cpu.h"

#define XP_SURVEY_NS_PER_SECOND 700000 // of CPU time, at an effort of 1
#define XP_SURVEY_SAVED_NS (8 * XP_NS_PER_MS)

struct xp_survey;

/** What a survey needs of the program that it runs in. */
struct xp_survey_host {
	struct xp_threads *threads; // NULL if they cannot be told
	struct xp_wire *out;
	void *context;
	/** The samples' clock. */
	uint64_t (*now)(void *context);
	/** May be NULL. A survey is about to read; false leaves its interval unknown. */
	bool (*begin)(void *context);
	/** Queue @thread on @out, as the answer to XENPROF_SURVEY_ANSWER_ID. */
	void (*answer)(void *context, struct xp_description *thread);
};

/** @host is copied. Nothing happens before an order. */
struct xp_survey *xp_survey_new(const struct xp_survey_host *host);
void xp_survey_drop(struct xp_survey **survey);

/** Begin surveying, or with an @effort of 0 stop, and queue what was kept back. */
void xp_survey_order(struct xp_survey *survey, uint32_t effort);
/** When the next survey is due, on the samples' clock; or UINT64_MAX. */
uint64_t xp_survey_due_ns(const struct xp_survey *survey);
/** Make that survey. */
void xp_survey_run(struct xp_survey *survey);

/**
 * As poll(), but make the surveys that fall due meanwhile. Each message wakes the coordinator, so
 * even with no timeout this returns only a second after it has queued one.
 */
int xp_survey_poll(struct xp_survey *survey, struct pollfd *fds, size_t count, int timeout_ms);

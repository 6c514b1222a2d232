// SPDX-License-Identifier: GPL-3.0-or-later
// Taking one peer's surveys of its domain's blocked threads into the sink.
#pragma once

#include "coordinator/peers/definitions.h"

/** All zeros takes none. */
struct xp_surveys {
	uint32_t domain_id;
	bool is_acknowledged; // so the peer knows of time off the CPU
	uint64_t ordered_ns, ordered_monotonic_ns;
	uint64_t min_gap_ns;        // between the ends of two, as their rows count towards no share
	struct xenprof_survey last; // its nr_answers is of those that are still to come
	uint64_t answer_ns;         // what each of those stands for
};

/**
 * Take XENPROF_MSG_SURVEYED. No moment counts twice, none that is far in the future, and no survey
 * that comes too soon after the last.
 */
XP_RESULT xp_surveys_take(struct xp_surveys *surveys, struct xp_sink *sink,
                          const struct xp_message *message);
/** Take an answer with XENPROF_SURVEY_ANSWER_ID, which @count frames follow. */
XP_RESULT xp_surveys_take_answer(struct xp_surveys *surveys, struct xp_sink *sink,
                                 struct xp_definitions *definitions,
                                 const struct xenprof_answer *answer, size_t count);

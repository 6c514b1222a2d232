// SPDX-License-Identifier: GPL-3.0-or-later
// A survey becomes one row for its interval, and one for each share of its blocked threads.
#include "coordinator/blocked/surveys.h"

#define MAX_THREADS (4 << 20)
#define MAX_DRIFT_PARTS 512 // between the monotonic clock and the samples'

static void put(const struct xp_surveys *surveys, struct xp_sink *sink, struct xp_site site,
                uint64_t ns)
{
	const uint64_t to_us = surveys->last.to_ns / 1000;

	site.domain = surveys->domain_id;
	site.layer = XENPROF_LAYER_KERNEL;
	sink->ops->off_cpu(sink, &(struct xp_off_cpu_sample){
					 .time_us = to_us,
					 .ns = ns,
					 .span_us = to_us - surveys->last.from_ns / 1000,
					 .site = sink->ops->site(sink, &site),
				 });
}

static uint64_t latest_ns(const struct xp_surveys *surveys)
{
	const uint64_t passed_ns = xp_monotonic_ns() - surveys->ordered_monotonic_ns;

	return surveys->ordered_ns + passed_ns + passed_ns / MAX_DRIFT_PARTS +
	       XENPROF_MAX_SURVEY_NS;
}

struct xp_error *xp_surveys_take(struct xp_surveys *surveys, struct xp_sink *sink,
                                 const struct xp_message *message)
{
	const struct xenprof_survey *survey = message->body;
	struct xenprof_survey *last = &surveys->last;

	if (!surveys->domain_id || message->size < sizeof(*survey) ||
	    survey->nr_blocked > MAX_THREADS || survey->nr_found > survey->nr_blocked ||
	    survey->nr_answers > XP_MIN(survey->nr_found, XENPROF_MAX_SURVEY_ANSWERS) ||
	    survey->to_ns - survey->from_ns > XENPROF_MAX_SURVEY_NS)
		return xp_error_new(XP_ERR_MALFORMED, "it sent a malformed survey");
	const uint64_t from_ns = XP_MAX(survey->from_ns, XP_MAX(last->to_ns, surveys->ordered_ns));

	surveys->is_acknowledged = true;
	last->nr_answers = 0;
	if (survey->to_ns <= from_ns || survey->to_ns > latest_ns(surveys) ||
	    survey->to_ns - last->to_ns < surveys->min_gap_ns)
		return NULL;
	*last = *survey;
	last->from_ns = from_ns;
	const uint64_t length_ns = last->to_ns - from_ns;
	const uint32_t nr_named = last->nr_answers ? last->nr_found : 0;
	const bool has_io_wait = last->flags & XENPROF_SURVEY_IO_WAIT;

	put(surveys, sink,
	    (struct xp_site){ .cause = { .kind = XENPROF_CAUSE_SURVEY,
	                                 .number = has_io_wait ? 0 : XENPROF_UNKNOWN } },
	    has_io_wait ? XP_MIN(last->io_wait_ns, XENPROF_MAX_SURVEY_NS * XP_MAX_CPUS) : 0);
	if (last->nr_blocked > nr_named)
		put(surveys, sink, (struct xp_site){ .cause.kind = XENPROF_CAUSE_BLOCKED },
		    length_ns * (last->nr_blocked - nr_named));
	surveys->answer_ns = length_ns * nr_named / (last->nr_answers ?: 1);
	return NULL;
}

struct xp_error *xp_surveys_take_answer(struct xp_surveys *surveys, struct xp_sink *sink,
                                        struct xp_definitions *definitions,
                                        const struct xenprof_answer *answer, size_t count)
{
	struct xp_naming naming;

	if (!surveys->last.nr_answers)
		return NULL;
	surveys->last.nr_answers--;
	XP_TRY(xp_definitions_name(definitions, sink, sink->ops->detail(sink, surveys->domain_id),
	                           answer, count, &naming));
	put(surveys, sink,
	    (struct xp_site){ .thread = naming.thread,
	                      .stack = naming.stack,
	                      .cause.kind = XENPROF_CAUSE_BLOCKED,
	                      .guest_end = naming.end },
	    surveys->answer_ns);
	return NULL;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Time is cut into intervals, and each gets one survey at a random moment. An interval's length is
// fixed before its survey, so adapting it to the cost adds no bias, and no rhythm can hide from it.
#include "lib/blocked/survey.h"

#include "lib/blocked/search.h"

#define QUIET_INTERVAL_NS XP_NS_PER_S
#define MAX_INTERVAL_NS (XENPROF_MAX_SURVEY_NS / 2)
#define QUIET_AFTER_NS (3 * XP_NS_PER_S)
#define QUIET_IO_WAIT_PARTS 50 // less than one in this many of a CPU is no sign of blocking
#define MAX_LATE_NS (2 * XP_NS_PER_S)
#define HOLD_NS XP_NS_PER_S

struct xp_survey {
	struct xp_survey_host host;
	struct xp_search search;
	uint32_t effort;
	uint64_t random;
	uint64_t from_ns, to_ns, due_ns; // of the next interval
	int64_t saved_ns;                // CPU time that may be spent; below 0 after overspending
	uint64_t busy_ns;                // when a thread was last blocked, or 0
	uint64_t busy_cost_ns;           // of that survey, without looking for new threads
	bool has_io_wait;
	uint64_t io_wait_ns;         // the highest reading so far
	struct xenprof_survey quiet; // surveys in a row that found nothing, as one; or zeros
	struct xp_description description;
};

struct xp_survey *xp_survey_new(const struct xp_survey_host *host)
{
	struct xp_survey *survey = xp_alloc(1, sizeof(*survey));

	survey->host = *host;
	survey->search.threads = host->threads;
	survey->saved_ns = XP_SURVEY_SAVED_NS;
	return survey;
}

void xp_survey_drop(struct xp_survey **survey)
{
	if (*survey)
		xp_search_clear(&(*survey)->search);
	free(XP_TAKE(*survey));
}

static uint64_t random_below(struct xp_survey *survey, uint64_t limit)
{
	return xp_hash_mix(++survey->random, 0) % limit;
}

static void plan(struct xp_survey *survey, uint64_t from_ns, uint64_t length_ns)
{
	survey->from_ns = from_ns;
	survey->to_ns = from_ns + length_ns;
	survey->due_ns = from_ns + random_below(survey, length_ns);
}

static void send(const struct xp_survey *survey, const struct xenprof_survey *result)
{
	xp_wire_put(survey->host.out, XENPROF_MSG_SURVEYED, result, sizeof(*result), NULL, 0);
}

static void send_quiet(struct xp_survey *survey)
{
	if (survey->quiet.to_ns)
		send(survey, &survey->quiet);
	survey->quiet = (struct xenprof_survey){ 0 };
}

void xp_survey_order(struct xp_survey *survey, uint32_t effort)
{
	send_quiet(survey);
	survey->effort = survey->host.threads ? XP_MIN(effort, XENPROF_MAX_SURVEY_EFFORT) : 0;
	survey->has_io_wait = false;
	if (effort)
		send(survey, &(struct xenprof_survey){ 0 });
	if (!survey->effort)
		return;
	const uint64_t now_ns = survey->host.now(survey->host.context);

	survey->random = now_ns;
	plan(survey, now_ns, XENPROF_MIN_SURVEY_NS / survey->effort);
}

uint64_t xp_survey_due_ns(const struct xp_survey *survey)
{
	return survey->effort ? survey->due_ns : UINT64_MAX;
}

/** Linux's count can step back, as it is read with no lock. */
static void take_io_wait(struct xp_survey *survey, const struct xp_run_queues *queues,
                         struct xenprof_survey *result)
{
	if (!queues->has_io_wait)
		return;
	if (!survey->has_io_wait)
		survey->io_wait_ns = queues->io_wait_ns;
	survey->has_io_wait = true;
	result->flags = XENPROF_SURVEY_IO_WAIT;
	result->io_wait_ns = XP_MAX(queues->io_wait_ns, survey->io_wait_ns) - survey->io_wait_ns;
	survey->io_wait_ns += result->io_wait_ns;
}

static void keep_quiet(struct xp_survey *survey, const struct xenprof_survey *result)
{
	struct xenprof_survey *quiet = &survey->quiet;

	if (quiet->to_ns != result->from_ns || quiet->flags != result->flags) {
		send_quiet(survey);
		*quiet = *result;
	} else {
		quiet->to_ns = result->to_ns;
		quiet->io_wait_ns += result->io_wait_ns;
	}
	if (quiet->to_ns - quiet->from_ns >= MAX_INTERVAL_NS - QUIET_INTERVAL_NS)
		send_quiet(survey);
}

/** Every thread that was found has the same chance. */
static void describe_some(struct xp_survey *survey, uint32_t count, uint64_t now_ns)
{
	struct xp_threads *threads = survey->host.threads;
	struct xp_candidate *found = survey->search.candidates.items;

	for (uint32_t i = 0; i < count; i++) {
		const size_t chosen = i + random_below(survey, survey->search.nr_found - i);
		const struct xp_candidate candidate = found[chosen];

		found[chosen] = found[i];
		found[i] = candidate;
		threads->ops->describe(threads, candidate.id, now_ns, &survey->description);
		survey->host.answer(survey->host.context, &survey->description);
	}
}

static uint64_t ns_to_earn(const struct xp_survey *survey, uint64_t cost_ns)
{
	return cost_ns * XP_NS_PER_S / (XP_SURVEY_NS_PER_SECOND * (uint64_t)survey->effort);
}

/** Returns the length of the next interval. */
static uint64_t take(struct xp_survey *survey, uint64_t now_ns)
{
	struct xp_threads *threads = survey->host.threads;
	const struct xp_search *search = &survey->search;
	struct xenprof_survey result = { .from_ns = survey->from_ns, .to_ns = survey->to_ns };
	struct xp_run_queues queues = { 0 };

	if ((survey->host.begin && !survey->host.begin(survey->host.context)) ||
	    !threads->ops->count(threads, &queues))
		return QUIET_INTERVAL_NS;
	take_io_wait(survey, &queues, &result);
	xp_search_run(&survey->search, queues.nr_blocked, now_ns, survey->saved_ns);
	result.nr_found = search->nr_found;
	result.nr_blocked = XP_MAX(queues.nr_blocked, search->nr_found);
	result.nr_answers = XP_MIN(search->nr_found, XENPROF_MAX_SURVEY_ANSWERS);
	const uint64_t cost_ns = queues.cost_ns + search->check_ns +
	                         (uint64_t)result.nr_answers * threads->ops->describe_ns;

	survey->saved_ns -= (int64_t)(cost_ns + search->sweep_ns);
	if (result.nr_blocked) {
		send_quiet(survey);
		send(survey, &result);
		describe_some(survey, result.nr_answers, now_ns);
		// While threads are missing, half of the time goes to looking for them.
		survey->busy_cost_ns = result.nr_found < result.nr_blocked ? 2 * cost_ns : cost_ns;
	} else {
		keep_quiet(survey, &result);
	}
	if (result.nr_blocked ||
	    result.io_wait_ns > (result.to_ns - result.from_ns) / QUIET_IO_WAIT_PARTS)
		survey->busy_ns = now_ns;
	if (survey->busy_ns && now_ns < survey->busy_ns + QUIET_AFTER_NS)
		return ns_to_earn(survey, XP_MAX(cost_ns, survey->busy_cost_ns));
	// Most guests are quiet, so this is what a host pays for each. It is kept to a quarter.
	return XP_MAX(QUIET_INTERVAL_NS / survey->effort, ns_to_earn(survey, 4 * cost_ns));
}

void xp_survey_run(struct xp_survey *survey)
{
	const uint64_t now_ns = survey->host.now(survey->host.context);

	// After a pause or a jump of the clock, this moment says nothing of that interval.
	if (now_ns > survey->to_ns + MAX_LATE_NS || now_ns + MAX_LATE_NS < survey->from_ns) {
		plan(survey, now_ns, XENPROF_MIN_SURVEY_NS);
		return;
	}
	survey->saved_ns += (int64_t)((survey->to_ns - survey->from_ns) * survey->effort *
	                              XP_SURVEY_NS_PER_SECOND / XP_NS_PER_S);
	survey->saved_ns = XP_MIN(survey->saved_ns, (int64_t)XP_SURVEY_SAVED_NS);
	const uint64_t length_ns = take(survey, now_ns);
	const uint64_t debt_ns = ns_to_earn(survey, XP_MAX(-survey->saved_ns, 0));

	plan(survey, survey->to_ns,
	     XP_MIN(XP_MAX(XP_MAX(length_ns, debt_ns), XENPROF_MIN_SURVEY_NS / survey->effort),
	            MAX_INTERVAL_NS));
}

int xp_survey_poll(struct xp_survey *survey, struct pollfd *fds, size_t count, int timeout_ms)
{
	const struct xp_survey_host *host = &survey->host;
	uint64_t end_ns =
		timeout_ms < 0 ? UINT64_MAX : xp_monotonic_ns() + timeout_ms * XP_NS_PER_MS;

	if (!survey->effort)
		return poll(fds, count, timeout_ms);
	for (;;) {
		const uint64_t now_ns = host->now(host->context);
		// The second is for a clock that has gone back.
		const bool is_due = now_ns >= survey->due_ns ||
		                    now_ns + XENPROF_MAX_SURVEY_NS < survey->from_ns;

		if (is_due)
			xp_survey_run(survey);
		const uint64_t own_ns = xp_monotonic_ns();

		if (xp_wire_size(host->out))
			end_ns = XP_MIN(end_ns, own_ns + HOLD_NS);
		const uint64_t due_ns = own_ns + (XP_MAX(survey->due_ns, now_ns) - now_ns);
		const int ready = poll(fds, count, xp_ms_until(XP_MIN(due_ns, end_ns), own_ns));

		if (ready || end_ns <= due_ns)
			return ready;
	}
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Running a session on the fake host, and reading what it said and recorded.
#include <string.h>

#include "coordinator/session/pause.h"
#include "coordinator/session/session.h"
#include "tests/unit/support/fake_host.h"

static struct xp_recording *recording;

static struct xp_error *fake_xp_lock_take(struct xp_lock *lock)
{
	(void)lock;
	return NULL;
}

static struct xp_error *fake_xp_pause_serve(const char *reason, struct xp_signals *signals, int *fd)
{
	(void)reason, (void)signals;
	*fd = -1;
	return NULL;
}

static XP_PRINTF(1) void fake_xp_say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_string_append_vprintf(xp_fake.said, format, args);
	va_end(args);
	g_string_append_c(xp_fake.said, '\n');
}

unsigned int xp_fake_said(const char *words)
{
	unsigned int count = 0;

	for (const char *at = xp_fake.said->str; (at = strstr(at, words)); at++)
		count++;
	return count;
}

struct xp_error *xp_fake_session(struct xp_options options)
{
	options.output = options.output ?: XP_FAKE_RECORDING;
	options.source.name = options.source.name ?: "auto";
	xp_fake.started_ns = 0;
	return xp_session_run(&options, NULL);
}

const struct xp_recording *xp_fake_record(struct xp_options options)
{
	xp_test_succeeds(xp_fake_session(options));
	xp_recording_drop(&recording);
	xp_test_succeeds(xp_recording_read(XP_FAKE_RECORDING, NULL, NULL, &recording));
	assert_true(recording->is_complete);
	assert_int_equal(recording->kept, recording->totals.taken);
	return recording;
}

const struct xp_domain_info *xp_fake_recorded(const char *name, unsigned int nth)
{
	for (size_t i = 1; i < recording->domains.count; i++)
		if (!strcmp(recording->domains.items[i].info.name, name) && !nth--)
			return &recording->domains.items[i].info;
	return NULL;
}

struct tally {
	uint32_t domain;
	struct xp_fake_counts counts;
};

static void count(void *context, const struct xp_recording *read, const struct xp_sample *samples,
                  size_t nr_samples)
{
	struct tally *tally = context;

	for (size_t i = 0; i < nr_samples; i++) {
		const struct xp_site *site = xp_site_at(read, samples[i].site);

		if (site->domain != tally->domain)
			continue;
		tally->counts.all++;
		tally->counts.unanswered += site->guest_end == XENPROF_END_NO_ANSWER;
		tally->counts.serves = site->serves;
		if (!site->stack)
			continue;
		const struct xp_stack *stack = xp_stack_at(read, site->stack);
		const char *symbol = xp_string_at(read, xp_frame_at(read, stack->frame)->symbol);

		tally->counts.by_agent += !strcmp(symbol, "by_agent");
		tally->counts.by_worker += !strcmp(symbol, "by_worker");
		tally->counts.with_caller += !!stack->callers;
	}
}

struct xp_fake_counts xp_fake_count(const char *name, unsigned int nth)
{
	const struct xp_domain_info *domain = xp_fake_recorded(name, nth);

	assert_non_null(domain);
	struct tally tally = { .domain = domain->id };

	xp_test_succeeds(xp_recording_replay(recording, count, &tally));
	return tally.counts;
}

XP_REPLACE(xp_lock_take);
XP_REPLACE(xp_pause_serve);
XP_REPLACE(xp_say);

// SPDX-License-Identifier: GPL-3.0-or-later
// From a peer's surveys and Xen's samples of waits, through a recording, to a profile.
#include <math.h>
#include <sys/stat.h>

#include "coordinator/blocked/surveys.h"
#include "coordinator/sinks/recording.h"
#include "lib/profile/off_cpu/sleep.h"
#include "lib/profile/selection.h"
#include "tests/unit/support/recordings.h"

#define S XP_NS_PER_S
#define MS ((double)XP_NS_PER_MS)

struct session {
	struct xp_writer *writer;
	struct xp_sink *sink;
	struct xp_surveys surveys;
};

static struct session begin(const char *path)
{
	struct xp_writer *writer = xp_test_writer(path, 0);

	return (struct session){
		.writer = writer,
		.sink = xp_recording_sink_new(writer, path),
		.surveys = { .domain_id = XP_TEST_GUEST,
		             .ordered_monotonic_ns = xp_monotonic_ns() },
	};
}

/** Each guest ran for 1 s of the 4, waited for 1 s, and slept for 2 s. */
static void end(struct session *session)
{
	struct xp_vcpu_time times[2];

	for (uint32_t i = 0; i < XP_COUNT(times); i++)
		times[i] = (struct xp_vcpu_time){ .domain = XP_TEST_GUEST + i,
			                          .running_ns = S,
			                          .runnable_ns = S,
			                          .blocked_ns = 2 * S,
			                          .measured = XP_ALL_STATES };
	xp_writer_progress(session->writer, &(struct xp_totals){ .time_ns = 4 * S }, times, 2);
	assert_null(xp_writer_finish(session->writer));
	xp_sink_drop(&session->sink);
}

static bool survey(struct session *session, struct xenprof_survey body)
{
	XP_AUTO(xp_error)
	error = xp_surveys_take(&session->surveys, session->sink,
	                        &(struct xp_message){ .body = &body, .size = sizeof(body) });

	return !error;
}

static uint32_t site_in(struct session *session, const char *symbol, uint16_t kind)
{
	return xp_writer_site(
		session->writer,
		&(struct xp_site){
			.domain = XP_TEST_GUEST,
			.stack = xp_test_stack(session->writer, XENPROF_LAYER_KERNEL, symbol, 0),
			.cause.kind = kind,
			.weight = !kind,
			.layer = XENPROF_LAYER_KERNEL });
}

static void wait_in(struct session *session, const char *symbol, uint64_t ns)
{
	xp_writer_off_cpu(session->writer,
	                  &(struct xp_off_cpu_sample){
				  .time_us = 1000,
				  .ns = ns,
				  .site = site_in(session, symbol, XENPROF_CAUSE_WAITING) });
}

static struct xp_profile *load(const char *path, struct xp_selection selection)
{
	struct xp_profile *profile = NULL;

	assert_null(xp_selection_load(&selection, path, NULL, &profile));
	return profile;
}

static long ms_of(struct xp_profile *profile, uint32_t domain, const char *key, const char *label)
{
	double ns = 0;

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];

		if (entry->domain == domain &&
		    !strcmp(xp_key_named(key)->of(profile, entry), label))
			ns += entry->amount.value;
	}
	return lround(ns / MS);
}

static void each_kind_of_time_is_shown_only_when_asked_for(void **path)
{
	struct session session = begin(*path);

	xp_writer_sample(session.writer, MS, 0, site_in(&session, "spin", XENPROF_CAUSE_NONE));
	wait_in(&session, "hold", 30 * MS);
	wait_in(&session, "spin", 10 * MS);
	assert_true(survey(&session, (struct xenprof_survey){ .to_ns = 4 * S, .nr_blocked = 3 }));
	end(&session);
	XP_AUTO(xp_profile) cpu = load(*path, (struct xp_selection){ 0 });
	XP_AUTO(xp_profile)
	waiting = load(*path, (struct xp_selection){ .states = XP_SHOW_WAITING });
	XP_AUTO(xp_profile)
	wall = load(*path, (struct xp_selection){ .states = XP_SHOW_WALL_CLOCK });

	assert_int_equal(cpu->recording->kept, 1);
	assert_int_equal(cpu->selected[0].samples, 1);
	assert_int_equal(ms_of(cpu, XP_TEST_GUEST, "symbol", "spin"), 1000);
	assert_int_equal(ms_of(cpu, XP_TEST_GUEST, "domain", "guest"), 1000);
	assert_int_equal(ms_of(waiting, XP_TEST_GUEST, "symbol", "hold"), 750);
	assert_int_equal(ms_of(waiting, XP_TEST_GUEST, "domain", "guest"), 1000);
	assert_int_equal(ms_of(waiting, XP_TEST_OTHER, "symbol", "[unobserved]"), 1000);
	assert_int_equal(ms_of(wall, XP_TEST_GUEST, "state", "running"), 1000);
	assert_int_equal(ms_of(wall, XP_TEST_GUEST, "state", "waiting"), 1000);
	assert_int_equal(ms_of(wall, XP_TEST_GUEST, "state", "blocked"), 12000);
}

static void what_no_survey_covers_is_unknown(void **path)
{
	struct session session = begin(*path);

	assert_true(survey(&session, (struct xenprof_survey){ .from_ns = S,
	                                                      .to_ns = 4 * S,
	                                                      .io_wait_ns = S,
	                                                      .flags = XENPROF_SURVEY_IO_WAIT }));
	end(&session);
	XP_AUTO(xp_profile) profile = load(*path, (struct xp_selection){ 0 });
	const struct xp_sleep guest = xp_sleep_of(profile, XP_TEST_GUEST);
	const struct xp_sleep other = xp_sleep_of(profile, XP_TEST_OTHER);

	assert_true(guest.io_wait_ns == S && guest.idle_ns == S / 2.0 &&
	            guest.unknown_ns == S / 2.0);
	assert_true(guest.threads_ns == 0 && isnan(guest.qemu_ns));
	assert_true(isnan(other.io_wait_ns) && isnan(other.idle_ns) && isnan(other.threads_ns));
	assert_true(other.unknown_ns == 2 * S);
	assert_null(xp_why_unsurveyed(profile, XP_TEST_GUEST));
	assert_non_null(xp_why_unsurveyed(profile, XP_TEST_OTHER));
}

static void a_window_and_the_end_cut_an_interval(void **path)
{
	struct session session = begin(*path);

	assert_true(survey(&session, (struct xenprof_survey){
					     .from_ns = S, .to_ns = 7 * S, .nr_blocked = 1 }));
	end(&session);
	for (uint64_t from_ms = 0; from_ms < 4000; from_ms += 333) {
		XP_AUTO(xp_profile)
		profile = load(*path,
		               (struct xp_selection){
				       .states = XP_SHOW_BLOCKED,
				       .window = { .is_set = true,
		                                   .from_ns = from_ms * XP_NS_PER_MS,
		                                   .to_ns = from_ms * XP_NS_PER_MS + 2 * S } });

		assert_int_equal(ms_of(profile, XP_TEST_GUEST, "state", "blocked"),
		                 XP_MIN(from_ms + 2000, 4000) - XP_MAX(from_ms, 1000));
	}
}

static void a_flood_of_surveys_does_not_fill_the_recording(void **path)
{
	struct session session = begin(*path);
	struct stat status;

	session.surveys.min_gap_ns = 50 * MS;
	for (uint64_t ns = 0; ns < 4 * S; ns += 20000)
		assert_true(survey(&session,
		                   (struct xenprof_survey){ .from_ns = ns,
		                                            .to_ns = ns + 20000,
		                                            .nr_blocked = 1 + ns * ns % 99991 }));
	end(&session);
	assert_int_equal(stat(*path, &status), 0);
	assert_in_range(status.st_size, 200, 4000);
}

static void a_peer_cannot_count_a_moment_twice_or_the_future(void **path)
{
	struct session session = begin(*path);

	for (int i = 0; i < 10; i++)
		assert_true(survey(&session, (struct xenprof_survey){ .to_ns = S + i % 2 * S,
		                                                      .nr_blocked = 1 }));
	assert_true(survey(&session,
	                   (struct xenprof_survey){ .from_ns = 3600 * S, .to_ns = 3601 * S }));
	assert_true(survey(&session, (struct xenprof_survey){
					     .from_ns = 2 * S, .to_ns = 3 * S, .nr_blocked = 1 }));
	assert_false(survey(&session, (struct xenprof_survey){ .from_ns = 1 }));
	assert_false(survey(&session, (struct xenprof_survey){ .nr_found = 1 }));
	assert_false(survey(&session, (struct xenprof_survey){ .nr_blocked = UINT32_MAX }));
	assert_false(survey(&session, (struct xenprof_survey){
					      .nr_blocked = 9, .nr_found = 9, .nr_answers = 9 }));
	end(&session);
	XP_AUTO(xp_profile)
	profile = load(*path, (struct xp_selection){ .states = XP_SHOW_BLOCKED });

	assert_int_equal(ms_of(profile, XP_TEST_GUEST, "state", "blocked"), 3000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		XP_TEST_WITH_PATH(each_kind_of_time_is_shown_only_when_asked_for),
		XP_TEST_WITH_PATH(what_no_survey_covers_is_unknown),
		XP_TEST_WITH_PATH(a_window_and_the_end_cut_an_interval),
		XP_TEST_WITH_PATH(a_flood_of_surveys_does_not_fill_the_recording),
		XP_TEST_WITH_PATH(a_peer_cannot_count_a_moment_twice_or_the_future),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

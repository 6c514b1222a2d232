// SPDX-License-Identifier: GPL-3.0-or-later
// A history is written a minute at a time, explains its gaps, and is kept whole and within bounds.
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordinator/sinks/history.h"
#include "exporter/digest.h"
#include "exporter/recordings.h"
#include "lib/history/gaps.h"
#include "lib/history/upkeep.h"
#include "lib/recording/reader.h"
#include "tests/unit/support/images.h"
#include "tests/unit/support/recordings.h"

#define DIRECTORY "history"
#define MINUTE_NS (60 * XP_NS_PER_S)
#define START_NS (1800000000 * XP_NS_PER_S) // on a minute
#define MIB (1ULL << 20)

static uint64_t now_ns;
static unsigned int nr_closed;

/** In place of GLib's. */
gint64 g_get_real_time(void)
{
	return (gint64)(now_ns / 1000);
}

/** In place of the exporter's, which asks its broker. */
bool xp_recording_is_open(uint64_t unix_ns)
{
	return unix_ns == now_ns;
}

static int empty_history(void **state)
{
	(void)state;
	xp_test_shell("rm -rf " DIRECTORY " && mkdir " DIRECTORY);
	now_ns = START_NS;
	nr_closed = 0;
	return 0;
}

static xp_history_files list(void)
{
	XP_AUTO_CLOSE int fd = open(DIRECTORY, O_RDONLY);
	xp_history_files files = { 0 };

	xp_test_succeeds(xp_history_list(fd, &files));
	return files;
}

/** Each file as SECONDS:SAMPLES+RUNNING_SECONDS, or as SECONDS:REASON. */
static void expect_history(const char *expected)
{
	XP_AUTO_HISTORY_FILES files = list();
	g_autoptr(GString) text = g_string_new("");

	for (size_t i = 0; i < files.count; i++) {
		XP_AUTO_FREE char *path = xp_history_path(DIRECTORY, files.items[i]);
		XP_AUTO(xp_recording) recording = NULL;
		g_autofree char *reason = NULL;

		g_string_append_printf(text, "%s%llu:", i ? " " : "",
		                       (files.items[i].unix_ns - START_NS) / XP_NS_PER_S);
		if (files.items[i].kind == XP_HISTORY_GAP) {
			assert_true(g_file_get_contents(path, &reason, NULL, NULL));
			g_string_append(text, g_strchomp(reason));
			continue;
		}
		xp_test_succeeds(xp_recording_read(path, NULL, NULL, &recording));
		g_string_append_printf(text, "%" PRIu64 "+%llu", recording->kept,
		                       recording->vcpus.items[0].running_ns / XP_NS_PER_S);
	}
	assert_string_equal(text->str, expected);
}

static struct xp_sink *open_sink(uint64_t file_bytes)
{
	const struct xp_session_info session = {
		.start_ns = now_ns, .start_unix_ns = now_ns, .nr_events = 1, .nr_cpus = 1
	};
	struct xp_sink *sink = NULL;

	xp_test_succeeds(xp_history_sink_open(DIRECTORY, file_bytes, &sink));
	sink->ops->session(sink, &session);
	sink->ops->domain(sink, &(struct xp_domain_info){ .id = 1, .domid = 1 });
	return sink;
}

/** One guest runs all the time since @began_ns, and has a sample in each second. */
static void run(struct xp_sink *sink, uint64_t began_ns, unsigned int seconds)
{
	while (seconds--) {
		sink->ops->sample(sink, now_ns, 0,
		                  sink->ops->site(sink, &(struct xp_site){ .domain = 1 }));
		now_ns += XP_NS_PER_S;
		sink->ops->times(
			sink, &(struct xp_totals){ .time_ns = now_ns },
			&(struct xp_vcpu_time){ .domain = 1, .running_ns = now_ns - began_ns }, 1);
		xp_test_succeeds(sink->ops->flush(sink));
	}
}

static void each_minute_of_the_clock_has_a_file(void **state)
{
	const uint64_t began_ns = now_ns += 45 * XP_NS_PER_S;
	XP_AUTO(xp_sink) sink = open_sink(0);

	(void)state;
	run(sink, began_ns, 80);
	xp_test_succeeds(sink->ops->finish(sink));
	expect_history("45:15+15 60:60+60 120:5+5");
}

static void a_large_file_ends_early(void **state)
{
	XP_AUTO(xp_sink) sink = open_sink(1);

	(void)state;
	run(sink, START_NS, 3);
	expect_history("0:2+2 2:1+1 3:0+0");
}

static void sampling_outlives_a_disk_that_takes_nothing(void **state)
{
	XP_AUTO(xp_sink) sink = open_sink(0);
	struct rlimit limit;

	(void)state;
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	run(sink, START_NS, 10);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ .rlim_max = limit.rlim_max });
	run(sink, START_NS, 23);
	setrlimit(RLIMIT_FSIZE, &limit);
	clearerr(stderr);
	run(sink, START_NS, 7);
	xp_test_succeeds(sink->ops->finish(sink));

	g_autofree char *here = g_get_current_dir();
	XP_AUTO_FREE char *expected =
		xp_format("0:10+10 10:cannot write %s/history/20270115T080000.000Z.xenprof: File "
	                  "too large 36:4+4",
	                  here);

	expect_history(expected);
}

static void the_next_session_explains_one_that_was_killed(void **state)
{
	struct xp_sink *sink = open_sink(0);
	XP_AUTO_FREE char *path = xp_history_path(
		DIRECTORY,
		(struct xp_history_file){ .unix_ns = now_ns, .kind = XP_HISTORY_RECORDING });

	(void)state;
	run(sink, START_NS, 7);
	xp_sink_drop(&sink);
	xp_test_shell("touch -d @%llu %s", now_ns / XP_NS_PER_S, path);
	now_ns = START_NS + MINUTE_NS;
	sink = open_sink(0);
	run(sink, now_ns, 3);
	xp_sink_drop(&sink);
	for (int i = 0; i < 3; i++, now_ns += XP_NS_PER_S)
		xp_gap_begin(DIRECTORY, "no sampler");
	expect_history("0:7+7 7:serve was killed, or the host went down 60:3+3 63:no sampler");
}

static void what_a_power_cut_leaves_is_repaired(void **state)
{
	XP_AUTO(xp_upkeep) upkeep = NULL;
	XP_AUTO(xp_sink) running = NULL;
	struct xp_sink *sink = open_sink(0);

	(void)state;
	run(sink, START_NS, 70);
	xp_sink_drop(&sink);
	// The last chunk is torn, and zeros follow. Another file got no data at all.
	xp_test_shell("cd " DIRECTORY
	              " && truncate -s -3 *T080100* && truncate -s +5000 *T080100* && "
	              "truncate -s 4096 20270115T080111.000Z.xenprof && "
	              "touch 20270115T080112.000Z.xenprof.a1b2c3 20270115T080113.000Z.gap notes");
	now_ns += MINUTE_NS;
	running = open_sink(0);
	xp_test_succeeds(xp_upkeep_open(DIRECTORY, (struct xp_history_bounds){ 0 }, &upkeep));
	xp_upkeep_repair(upkeep);
	run(running, now_ns, 2);
	expect_history("0:60+60 60:9+9 73:the disk was full 130:2+2");
	xp_test_shell("cd " DIRECTORY " && test -e notes && test ! -e *.a1b2c3");
}

static void count_closed(const char *directory, struct xp_history_file file)
{
	assert_string_equal(directory, DIRECTORY);
	assert_int_equal(file.kind, XP_HISTORY_RECORDING);
	nr_closed++;
}

static void add_file(enum xp_history_kind kind, uint64_t bytes)
{
	XP_AUTO_FREE char *path = xp_history_path(
		DIRECTORY, (struct xp_history_file){ .unix_ns = now_ns, .kind = kind });
	XP_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT, 0600);

	assert_int_equal(ftruncate(fd, (off_t)bytes), 0);
}

static uint64_t bytes_of(const xp_history_files *files)
{
	uint64_t total = 0;
	struct stat status;

	for (size_t i = 0; i < files->count; i++) {
		XP_AUTO_FREE char *path = xp_history_path(DIRECTORY, files->items[i]);

		assert_int_equal(stat(path, &status), 0);
		total += status.st_size;
	}
	return total;
}

static void both_bounds_hold_and_little_more_is_deleted(void **state)
{
	const struct xp_history_bounds bounds = { .max_bytes = 16 * MIB,
		                                  .max_age_ns = 40 * MINUTE_NS };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	XP_AUTO(xp_upkeep) upkeep = NULL;
	XP_AUTO(xp_upkeep) second = NULL;
	unsigned int by_size = 0, by_age = 0;

	(void)state;
	xp_test_succeeds(xp_upkeep_open(DIRECTORY, bounds, &upkeep));
	assert_true(xp_history_is_served(DIRECTORY) && !xp_history_is_served("."));
	xp_test_fails(xp_upkeep_open(DIRECTORY, bounds, &second), XP_ERR_BUSY, "another");
	for (unsigned int minute = 0; minute < 240; minute++, now_ns += MINUTE_NS) {
		const int32_t most = minute / 60 % 2 ? MIB - 1000 : MIB / 8;

		add_file(XP_HISTORY_RECORDING, g_rand_int_range(random, most / 2, most));
		add_file(XP_HISTORY_SUMMARY, 1000);
		xp_test_succeeds(xp_upkeep_run(upkeep, now_ns, count_closed));

		XP_AUTO_HISTORY_FILES files = list();
		const uint64_t age_ns = now_ns - files.items[0].unix_ns, bytes = bytes_of(&files);

		assert_int_equal(files.items[0].kind, XP_HISTORY_RECORDING);
		assert_int_equal(files.count, 2 * (age_ns / MINUTE_NS + 1));
		assert_true(bytes <= 14 * MIB && age_ns <= bounds.max_age_ns);
		by_size += bytes > 13 * MIB;
		by_age += age_ns == bounds.max_age_ns;
		assert_true(bytes > 12 * MIB || age_ns >= XP_MIN(minute, 15) * MINUTE_NS);
	}
	assert_true(by_size > 50 && by_age > 30);
	assert_int_equal(nr_closed, 240);
}

/** As a session does: each file is empty when it is first seen, and locked until it is full. */
static void serve_minutes(struct xp_upkeep *upkeep, unsigned int minutes)
{
	for (; minutes--; now_ns += MINUTE_NS) {
		XP_AUTO_FREE char *path = xp_history_path(
			DIRECTORY, (struct xp_history_file){ .unix_ns = now_ns,
		                                             .kind = XP_HISTORY_RECORDING });
		XP_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT, 0600);

		assert_int_equal(fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }), 0);
		xp_test_succeeds(xp_upkeep_run(upkeep, now_ns, count_closed));
		assert_int_equal(ftruncate(fd, MIB / 4), 0);
	}
}

static void the_bounds_hold_after_the_clock_is_set_back(void **state)
{
	const struct xp_history_bounds bounds = { .max_bytes = 16 * MIB, .max_age_ns = UINT64_MAX };

	for (uint64_t minutes = 20; minutes < 100000; minutes *= 500) {
		XP_AUTO(xp_upkeep) upkeep = NULL;

		empty_history(state);
		xp_test_succeeds(xp_upkeep_open(DIRECTORY, bounds, &upkeep));
		serve_minutes(upkeep, 60);
		now_ns -= minutes * MINUTE_NS + XP_NS_PER_S;
		serve_minutes(upkeep, 15);

		XP_AUTO_HISTORY_FILES files = list();
		size_t nr_new = 0;

		for (size_t i = 0; i < files.count; i++)
			nr_new += files.items[i].unix_ns % MINUTE_NS != 0;
		assert_in_range(bytes_of(&files), 13 * MIB, 15 * MIB);
		assert_int_equal(nr_new, 15);
		assert_int_equal(nr_closed, 74);
	}
}

static void no_minute_is_exported_twice_after_the_clock_is_set_back(void **state)
{
	__attribute__((cleanup(xp_recordings_clear))) struct xp_recordings recordings = { 0 };
	XP_AUTO_CLOSE int fd = open(DIRECTORY, O_RDONLY);

	(void)state;
	for (unsigned int minute = 0; minute < 20; minute++) {
		now_ns = minute == 10 ? START_NS + XP_NS_PER_S : now_ns + MINUTE_NS;
		add_file(XP_HISTORY_RECORDING, 0);
		xp_test_succeeds(xp_recordings_list(&recordings, fd));
		assert_int_equal(recordings.open, now_ns);
		assert_int_equal(recordings.closed.count, minute % 10);
	}
}

static void only_a_file_s_own_name_is_taken(void **state)
{
	static const char *const wrong[] = {
		"",
		"20270115T080000.000Z",
		"20270230T080000.000Z.gap",
		"20270115T250000.000Z.gap",
		"19690115T080000.000Z.gap",
		"99990115T080000.000Z.gap",
		"2027-115T080000.000Z.gap",
	};
	struct xp_history_file file;

	(void)state;
	for (size_t i = 0; i < XP_COUNT(wrong); i++)
		assert_null(xp_history_parse(wrong[i], &file));
	assert_string_equal(xp_history_parse("20270115T080100.250Z.xenprof.x", &file), ".x");
	assert_int_equal(file.unix_ns, START_NS + MINUTE_NS + 250 * XP_NS_PER_MS);
	assert_int_equal(file.kind, XP_HISTORY_RECORDING);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(each_minute_of_the_clock_has_a_file, empty_history),
		cmocka_unit_test_setup(a_large_file_ends_early, empty_history),
		cmocka_unit_test_setup(sampling_outlives_a_disk_that_takes_nothing, empty_history),
		cmocka_unit_test_setup(the_next_session_explains_one_that_was_killed,
		                       empty_history),
		cmocka_unit_test_setup(what_a_power_cut_leaves_is_repaired, empty_history),
		cmocka_unit_test_setup(both_bounds_hold_and_little_more_is_deleted, empty_history),
		cmocka_unit_test(the_bounds_hold_after_the_clock_is_set_back),
		cmocka_unit_test_setup(no_minute_is_exported_twice_after_the_clock_is_set_back,
		                       empty_history),
		cmocka_unit_test(only_a_file_s_own_name_is_taken),
	};

	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}

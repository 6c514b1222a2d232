// SPDX-License-Identifier: GPL-3.0-or-later
// Windows and series of long recordings, of histories and of several hosts, against what was run.
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/export/timeline.h"
#include "lib/history/files.h"
#include "lib/profile/merge/summary.h"
#include "lib/profile/selection.h"
#include "tests/unit/support/images.h"
#include "tests/unit/support/recordings.h"

#define S XP_NS_PER_S
#define MS XP_NS_PER_MS
#define PERIOD_MS 10
#define NR_CPUS 2
#define BOOT_S 500
#define NOON_S 1798804800 // of 2027-01-01

/** One host, whose guest runs for busy_ms() at the start of each second, and then sleeps. */
struct plan {
	const char *path, *host, *guest;
	uint16_t domid;
	uint32_t seconds;
	uint64_t unix_s;
	uint64_t max_bytes;
	uint32_t step_at_s; // when the clock is stepped, if it is
	int32_t step_s;
	uint32_t file_s; // if not 0, @path is a history, with files of this length
	bool has_late_name;
};

static uint32_t busy_ms(uint32_t second)
{
	return (1 + second * 2654435761U / 65536 % 90) * PERIOD_MS;
}

static double true_ms(uint32_t from_s, uint32_t to_s)
{
	double sum = 0;

	while (from_s < to_s)
		sum += busy_ms(from_s++);
	return sum;
}

static void describe(struct xp_writer *writer, const struct plan *plan)
{
	xp_writer_session(writer, &(struct xp_session_info){
					  .host = plan->host ?: "host",
					  .source = "counters",
					  .start_ns = BOOT_S * S,
					  .start_unix_ns = (plan->unix_s ?: NOON_S) * S,
					  .nr_cpus = NR_CPUS,
					  .nr_events = 1,
					  .events = { { "cycles", 1, PERIOD_MS * MS } },
				  });
	xp_writer_domain(writer,
	                 &(struct xp_domain_info){ .id = XP_TEST_HOST, .mode = XP_DOMAIN_HOST });
	xp_writer_domain(writer, &(struct xp_domain_info){ .id = XP_TEST_GUEST,
	                                                   .domid = plan->domid ?: 1,
	                                                   .uuid = { 7 },
	                                                   .mode = XP_DOMAIN_PASSIVE,
	                                                   .name = plan->guest ?: "guest" });
}

static void run_second(struct xp_writer *writer, const struct plan *plan, uint32_t second,
                       struct xp_vcpu_time *times)
{
	XP_AUTO_FREE char *symbol = xp_format("second_%u", second);
	const struct xp_site site = { .domain = XP_TEST_GUEST,
		                      .stack = xp_test_stack(writer, XENPROF_LAYER_USER, symbol, 0),
		                      .layer = XENPROF_LAYER_USER,
		                      .weight = 1 };
	const uint64_t start_ns = (BOOT_S + second) * S, busy_ns = busy_ms(second) * MS;
	const int64_t step_s = plan->step_s && second + 1 >= plan->step_at_s ? plan->step_s : 0;

	for (uint64_t ns = PERIOD_MS * MS / 2; ns < busy_ns; ns += PERIOD_MS * MS)
		xp_writer_sample(writer, start_ns + ns, 0, xp_writer_site(writer, &site));
	times[0].running_ns += S - busy_ns;
	times[0].runnable_ns += busy_ns;
	times[1].running_ns += S;
	times[2].running_ns += busy_ns;
	times[2].blocked_ns += S - busy_ns;
	// Twice, for a step forward to be believed at once.
	for (int i = 0; i < 2; i++)
		xp_writer_clock(writer, start_ns + S,
		                ((plan->unix_s ?: NOON_S) + second + 1 + step_s) * S);
	xp_writer_progress(writer, &(struct xp_totals){ .time_ns = start_ns + S }, times,
	                   NR_CPUS + 1);
}

static char *file_at(const struct plan *plan, uint32_t second, enum xp_history_kind kind)
{
	return xp_history_path(plan->path, (struct xp_history_file){ (NOON_S + second) * S, kind });
}

static void record(const struct plan *plan)
{
	struct xp_vcpu_time times[] = {
		{ .domain = XP_TEST_HOST, .measured = XP_ALL_STATES },
		{ .domain = XP_TEST_HOST, .vcpu = 1, .measured = XP_ALL_STATES },
		{ .domain = XP_TEST_GUEST, .measured = XP_ALL_STATES }
	};
	XP_AUTO_FREE char *first = file_at(plan, 0, XP_HISTORY_RECORDING);
	XP_AUTO(xp_writer) writer = NULL;

	assert_true(!plan->file_s || !mkdir(plan->path, 0700));
	xp_test_succeeds(
		xp_writer_create(plan->file_s ? first : plan->path, plan->max_bytes, &writer));
	describe(writer, plan);
	for (uint32_t second = 0; second < plan->seconds; second++) {
		XP_AUTO_FREE char *next = file_at(plan, second, XP_HISTORY_RECORDING);

		if (plan->file_s && second && second % plan->file_s == 0) {
			xp_test_succeeds(xp_writer_end_file(writer));
			xp_test_succeeds(xp_writer_next_file(writer, next, (NOON_S + second) * S));
		}
		run_second(writer, plan, second, times);
		xp_test_succeeds(xp_writer_flush(writer));
	}
	if (plan->has_late_name)
		xp_writer_string(writer, XP_IMAGE_LATE_NAME, strlen(XP_IMAGE_LATE_NAME));
	xp_test_succeeds(xp_writer_end_file(writer));
}

static struct xp_error *try_load(const char *path, struct xp_selection selection, const char *by,
                                 struct xp_profile **out)
{
	struct xp_keys keys;

	xp_test_succeeds(xp_keys_parse(by, &keys));
	return xp_selection_load(&selection, path, &keys, out);
}

static struct xp_profile *load(const char *path, struct xp_selection selection, const char *by)
{
	struct xp_profile *profile = NULL;

	xp_test_succeeds(try_load(path, selection, by, &profile));
	return profile;
}

static struct xp_selection between(double from_s, double to_s)
{
	return (struct xp_selection){ .period = xp_period_between(NOON_S * S + llround(from_s * S),
		                                                  NOON_S * S + llround(to_s * S)) };
}

/** Of one interval, or of all with UINT32_MAX. */
static double work_ms(const struct xp_profile *profile, uint32_t interval)
{
	double sum = 0;

	for (size_t i = 0; i < profile->entries.count; i++)
		if (profile->entries.items[i].layer != XP_LAYER_IDLE &&
		    (interval == UINT32_MAX || profile->entries.items[i].interval == interval))
			sum += profile->entries.items[i].amount.value / MS;
	return sum;
}

static void assert_near(double got, double expected)
{
	if (!(fabs(got - expected) < 0.01))
		fail_msg("%.3f, and not %.3f", got, expected);
}

static void count_sample(void *count, const struct xp_entry *entry, const struct xp_sample *sample)
{
	(void)entry, (void)sample;
	++*(uint64_t *)count;
}

static void check_window(const char *path, uint32_t from_s, uint32_t to_s)
{
	struct xp_selection selection = between(from_s, to_s);
	uint64_t replayed = 0;

	selection.will_replay = true;
	XP_AUTO(xp_profile) profile = load(path, selection, "symbol");

	assert_near(work_ms(profile, UINT32_MAX), true_ms(from_s, to_s));
	assert_near(profile->selected[0].value / MS, NR_CPUS * 1000.0 * (to_s - from_s));
	assert_near(profile->domains[XP_TEST_GUEST].times.ns[XP_BLOCKED] / MS,
	            1000.0 * (to_s - from_s) - true_ms(from_s, to_s));
	xp_test_succeeds(xp_profile_replay(profile, count_sample, &replayed));
	assert_near(replayed * PERIOD_MS, true_ms(from_s, to_s));
	for (size_t i = 0; profile->entries.items[i].site; i++) {
		const char *symbol = xp_entry_symbol_label(profile, &profile->entries.items[i]);

		assert_in_range(strtoul(symbol + strlen("second_"), NULL, 10), from_s, to_s - 1);
	}
}

static void check_random_windows(const char *path, uint32_t seconds)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seconds);

	check_window(path, 0, seconds);
	for (int i = 0; i < 25; i++) {
		const uint32_t from_s = g_rand_int_range(random, 0, seconds);
		const uint32_t length_s = g_rand_int_range(random, 1, 100);

		check_window(path, from_s, XP_MIN(from_s + length_s, seconds));
	}
}

static off_t size_of(const char *path)
{
	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	return status.st_size;
}

static void overwrite(const char *path, off_t offset, size_t size)
{
	XP_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
	XP_AUTO_FREE char *zeros = xp_alloc(size, 1);

	assert_int_equal(pwrite(fd, zeros, size, offset), size);
}

static void any_window_of_a_long_file_is_right(void **state)
{
	(void)state;
	record(&(struct plan){ .path = "one", .seconds = 600 });
	check_random_windows("one", 600);
	record(&(struct plan){
		.path = "epochs", .seconds = 600, .max_bytes = size_of("one") * 5 / 4 });
	check_random_windows("epochs", 600);
	assert_int_equal(truncate("epochs", size_of("epochs") / 2), 0);
	check_random_windows("epochs", 250);
}

static void a_window_reads_little_else_but_counts_all(void **state)
{
	(void)state;
	record(&(struct plan){ .path = "long", .seconds = 2000, .max_bytes = 2000000 });
	XP_AUTO(xp_profile) whole = load("long", (struct xp_selection){ 0 }, "symbol");
	XP_AUTO(xp_profile) part = load("long", between(1500, 1510), "symbol");

	assert_false(whole->recording->is_trimmed || part->recording->is_trimmed);
	assert_true(part->recording->is_complete);
	assert_int_equal(part->recording->kept, whole->recording->kept);
	assert_int_equal(part->recording->end_ns, whole->recording->end_ns);
	assert_in_range(part->recording->sites.count, 10, whole->recording->sites.count / 3);
}

static void a_window_gets_the_names_that_came_late(void **state)
{
	(void)state;
	record(&(struct plan){
		.path = "late", .seconds = 600, .max_bytes = 500000, .has_late_name = true });
	XP_AUTO(xp_profile) profile = load("late", between(5, 10), "symbol");

	assert_int_equal(profile->recording->sites.count, 600);
	check_window("late", 5, 10);
}

static void seconds_stay_put_when_a_file_is_trimmed(void **state)
{
	struct xp_selection selection = { 0 };

	(void)state;
	record(&(struct plan){ .path = "trimmed", .seconds = 600, .max_bytes = 65536 });
	xp_test_succeeds(xp_period_parse("570-590", &selection.period));
	XP_AUTO(xp_profile) profile = load("trimmed", selection, "symbol");
	XP_AUTO(xp_profile)
	last = load("trimmed", (struct xp_selection){ .period = xp_period_last(7 * S) }, "symbol");

	assert_true(profile->recording->is_trimmed);
	assert_near(work_ms(profile, UINT32_MAX), true_ms(570, 590));
	assert_near(work_ms(last, UINT32_MAX), true_ms(593, 600));
	check_window("trimmed", 570, 590);
}

static void each_interval_of_a_series_is_its_window(void **state)
{
	static const uint32_t lengths_ms[] = { 300, 1000, 2500, 7000 };

	(void)state;
	record(&(struct plan){ .path = "series", .seconds = 40 });
	for (size_t i = 0; i < XP_COUNT(lengths_ms); i++) {
		XP_AUTO(xp_profile)
		series = load("series", (struct xp_selection){ .interval_ns = lengths_ms[i] * MS },
		              "time");

		assert_near(series->selected[0].value / MS, NR_CPUS * 40000);
		assert_in_range(series->intervals.count, 40000 / lengths_ms[i],
		                40000 / lengths_ms[i] + 2);
		for (uint32_t j = 0; j < series->intervals.count; j++) {
			const struct xp_span span = series->intervals.items[j].span;
			XP_AUTO(xp_profile)
			window = load("series",
			              between((double)span.from_ns / S - BOOT_S,
			                      (double)span.to_ns / S - BOOT_S),
			              "domain");

			assert_near(work_ms(series, j), work_ms(window, UINT32_MAX));
		}
	}
}

static void clock_times_follow_a_step(void **state)
{
	XP_AUTO(xp_profile) none = NULL;

	(void)state;
	record(&(struct plan){ .path = "ahead", .seconds = 100, .step_at_s = 50, .step_s = 3600 });
	record(&(struct plan){ .path = "back", .seconds = 100, .step_at_s = 50, .step_s = -20 });
	XP_AUTO(xp_profile) after = load("ahead", between(3660, 3670), "domain");
	XP_AUTO(xp_profile) twice = load("back", between(30, 50), "domain");
	XP_AUTO(xp_profile)
	series = load("ahead", (struct xp_selection){ .interval_ns = 10 * S }, "time");

	check_window("ahead", 10, 20);
	assert_near(work_ms(after, UINT32_MAX), true_ms(60, 70));
	assert_near(work_ms(twice, UINT32_MAX), true_ms(30, 70));
	xp_test_fails(try_load("ahead", between(60, 70), "domain", &none), XP_ERR_NOT_FOUND,
	              "stepped");
	assert_int_equal(series->intervals.count, 10);
	assert_int_equal(series->intervals.items[5].shown_ns, (NOON_S + 3650) * S);
}

static void check_series(const char *path, uint32_t from_s, uint32_t to_s, uint32_t length_s)
{
	struct xp_selection selection = between(from_s, to_s);

	selection.interval_ns = length_s * S;
	XP_AUTO(xp_profile) series = load(path, selection, "time,domain");

	assert_near(series->selected[0].samples * PERIOD_MS, true_ms(from_s, to_s));
	assert_near(series->selected[0].value / MS, NR_CPUS * 1000.0 * (to_s - from_s));
	for (uint32_t i = 0; i < series->intervals.count; i++) {
		const uint32_t start_s = series->intervals.items[i].shown_ns / S - NOON_S;
		const uint32_t first_s = XP_MAX(start_s, from_s),
			       end_s = XP_MIN(start_s + length_s, to_s);

		assert_near(work_ms(series, i), true_ms(first_s, end_s));
		assert_int_equal(series->intervals.items[i].covered_ns, (end_s - first_s) * S);
	}
}

static void a_history_reads_as_one_recording_with_or_without_summaries(void **state)
{
	const struct plan plan = { .path = "history", .seconds = 300, .file_s = 37 };

	(void)state;
	record(&plan);
	check_random_windows(plan.path, 300);
	for (int has_summaries = 0; has_summaries < 2; has_summaries++) {
		for (uint32_t second = 0; has_summaries && second < 300; second += plan.file_s) {
			XP_AUTO_FREE char *path = file_at(&plan, second, XP_HISTORY_RECORDING);

			xp_test_succeeds(xp_summary_write(path));
		}
		check_series(plan.path, 0, 300, 5);
		check_series(plan.path, 13, 287, 60);
		check_series(plan.path, 0, 300, 2);
	}
	// Each of the two stands in for the other.
	XP_AUTO_FREE char *recording = file_at(&plan, 74, XP_HISTORY_RECORDING);
	XP_AUTO_FREE char *summary = file_at(&plan, 111, XP_HISTORY_SUMMARY);

	assert_int_equal(truncate(recording, 0), 0);
	overwrite(summary, size_of(summary) / 2, 8);
	check_series(plan.path, 0, 300, 10);
}

static void what_a_power_loss_leaves_is_a_gap(void **state)
{
	const struct plan plan = { .path = "crashed", .seconds = 300, .file_s = 60 };
	XP_AUTO_FREE char *torn = file_at(&plan, 60, XP_HISTORY_RECORDING);
	XP_AUTO_FREE char *zeroed = file_at(&plan, 180, XP_HISTORY_RECORDING);
	XP_AUTO_FREE char *empty = file_at(&plan, 240, XP_HISTORY_RECORDING);
	XP_AUTO_FREE char *gap = file_at(&plan, 119, XP_HISTORY_GAP);

	(void)state;
	record(&plan);
	overwrite(torn, size_of(torn) / 2, 4096);
	overwrite(zeroed, 0, size_of(zeroed));
	assert_int_equal(truncate(empty, 0), 0);
	assert_true(g_file_set_contents(gap, "the host\033 went down\n", -1, NULL));
	XP_AUTO(xp_profile) profile = load(plan.path, (struct xp_selection){ 0 }, "domain");
	const struct xp_gap *found = profile->merged.gaps.items;

	assert_int_equal(profile->merged.gaps.count, 1);
	assert_string_equal(found->reason, "the host\\x1b went down");
	const uint32_t torn_s = found->span.from_ns / S - NOON_S;

	assert_in_range(torn_s, 80, 100);
	assert_near(work_ms(profile, UINT32_MAX), true_ms(0, torn_s) + true_ms(120, 180));
	assert_int_equal(xp_profile_covered_ns(profile), (torn_s + 60) * S);
	assert_int_equal(profile->merged.notes.count, 1);
}

static const char *label_of(struct xp_profile *profile, const char *key, size_t entry)
{
	return xp_key_named(key)->of(profile, &profile->entries.items[entry]);
}

static void a_migrated_guest_is_one_domain(void **state)
{
	struct xp_selection both = { .more_paths = (const char *[]){ "a", NULL }, .domain = "web" };
	XP_AUTO(xp_profile) none = NULL;

	(void)state;
	record(&(struct plan){ .path = "a",
	                       .host = "a",
	                       .guest = "web--migratedaway",
	                       .domid = 3,
	                       .seconds = 20 });
	record(&(struct plan){ .path = "b",
	                       .host = "b",
	                       .guest = "web",
	                       .domid = 9,
	                       .seconds = 30,
	                       .unix_s = NOON_S + 20 });
	XP_AUTO(xp_profile) profile = load("b", both, "domain");

	assert_near(work_ms(profile, UINT32_MAX), true_ms(0, 20) + true_ms(0, 30));
	assert_int_equal(profile->recording->domains.count, XP_TEST_GUEST + 1);
	assert_string_equal(label_of(profile, "host", 0), "b");
	assert_string_equal(label_of(profile, "domid", 0), "9");
	assert_string_equal(label_of(profile, "host", 30), "a");
	assert_string_equal(label_of(profile, "domid", 30), "3");
	assert_string_equal(label_of(profile, "domain", 30), "web");
	assert_int_equal(
		profile->merged.instances.items[profile->entries.items[0].instance].covered_ns,
		50 * S);
	assert_int_equal(profile->merged.instances.items[0].covered_ns, 30 * S);
	both.host = "b";
	XP_AUTO(xp_profile) one = load("b", both, "domain");

	assert_near(one->domains[XP_TEST_GUEST].times.ns[XP_RUNNING] / MS, true_ms(0, 30));
	xp_test_fails(try_load("a", (struct xp_selection){ .more_paths = both.more_paths },
	                       "domain", &none),
	              XP_ERR_USAGE, "same samples");
}

static void a_merged_timeline_has_the_accounting(void **state)
{
	const struct xp_selection selection = between(50, 150);
	XP_AUTO(xp_profile) profile = NULL;
	XP_AUTO(xp_timeline) timeline = NULL;

	(void)state;
	record(&(struct plan){ .path = "paged", .seconds = 200, .file_s = 60 });
	xp_test_succeeds(xp_timeline_load(&selection, "paged", NULL, &profile, &timeline));
	XP_AUTO_FREE uint32_t *groups = xp_alloc(profile->entries.count + 1, sizeof(*groups));

	xp_test_succeeds(xp_timeline_count(timeline, profile, 10, groups, true));
	for (uint32_t i = 0; i < 10; i++)
		assert_near(xp_series_of(timeline->series, XP_TEST_GUEST, XP_RUNNING)[i] / MS,
		            true_ms(50 + 10 * i, 60 + 10 * i));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_window_of_a_long_file_is_right),
		cmocka_unit_test(a_window_reads_little_else_but_counts_all),
		cmocka_unit_test(a_window_gets_the_names_that_came_late),
		cmocka_unit_test(seconds_stay_put_when_a_file_is_trimmed),
		cmocka_unit_test(each_interval_of_a_series_is_its_window),
		cmocka_unit_test(clock_times_follow_a_step),
		cmocka_unit_test(a_history_reads_as_one_recording_with_or_without_summaries),
		cmocka_unit_test(what_a_power_loss_leaves_is_a_gap),
		cmocka_unit_test(a_migrated_guest_is_one_domain),
		cmocka_unit_test(a_merged_timeline_has_the_accounting),
	};

	setenv("TZ", "UTC", true);
	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}

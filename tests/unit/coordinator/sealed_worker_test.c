// SPDX-License-Identifier: GPL-3.0-or-later
// A sealed guest's worker and reader, as real processes and threads, on snapshots of real guests.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include "coordinator/sealed/launcher.h"
#include "coordinator/sealed/tables.h"
#include "lib/image/match.h"
#include "lib/sandbox/privileges.h"
#include "tests/unit/support/images.h"
#include "tests/unit/support/replay.h"

static void look(struct xp_replay *replay, struct xp_readers *readers, bool names)
{
	xp_test_succeeds(xp_replay_start(replay, readers, names));
	assert_non_null(xp_replay_await(replay, XENPROF_MSG_LOOKED).body);
}

static void assert_fits_its_image(const struct xp_replay *replay)
{
	XP_AUTO_FREE char *path = xp_snapshot_path(replay->snapshot, "vmlinuz");
	XP_AUTO(xp_image) image = NULL;
	uint64_t slide;

	assert_true(replay->result.has_kernel);
	xp_test_succeeds(xp_image_open(path, &image));
	xp_test_succeeds(xp_image_match(image, &replay->result.kernel, &slide));
	assert_int_equal(XP_TEST_TEXT + slide, xp_snapshot_symbol(replay->snapshot, "_stext"));
}

static void a_look_without_names_takes_a_fingerprint_and_leaves(void **state)
{
	XP_AUTO(xp_snapshot) snapshot = XP_SNAPSHOT_OR_SKIP("6.1");
	struct xp_replay replay = { .snapshot = snapshot, .cpu = XP_SNAPSHOT_CHAIN };
	struct xp_readers *readers = xp_readers_new();

	(void)state;
	look(&replay, readers, false);
	assert_fits_its_image(&replay);
	assert_int_equal(replay.pauses, 1);
	assert_null(xp_replay_await(&replay, 0).body);
	xp_replay_end(&replay);
	xp_readers_drop(&readers);
	assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static bool has_defined(const struct xp_replay *replay, const char *line)
{
	return memmem(xp_wire_data(&replay->strings), xp_wire_size(&replay->strings), line,
	              strlen(line));
}

static const struct xenprof_answer *ask(struct xp_replay *replay, int cpu)
{
	return xp_replay_ask(replay, cpu).body;
}

static void guests_with_one_kernel_share_its_tables_and_get_names(void **state)
{
	XP_AUTO(xp_snapshot) snapshot = XP_SNAPSHOT_OR_SKIP("6.12");
	struct xp_replay guests[] = { { .snapshot = snapshot },
		                      { .snapshot = snapshot, .cpu = XP_SNAPSHOT_XZ } };
	struct xp_readers *readers = xp_readers_new();
	const char *const tables = "test $(ls -l /proc/%d/fd | grep -c xenprof-table) = %d";

	(void)state;
	for (size_t i = 0; i < XP_COUNT(guests); i++) {
		look(&guests[i], readers, true);
		assert_int_equal(guests[i].result.look, XP_LOOK_LINUX);
		// Its kallsyms and its ORC.
		xp_test_shell(tables, getpid(), 2);
		// One search serves the namer and the fingerprint.
		assert_in_range(guests[i].frames_read, 1000, 4500);
		assert_int_equal(ask(&guests[i], XP_SNAPSHOT_CHAIN)->end, XENPROF_END_COMPLETE);
		assert_true(has_defined(&guests[i], "link_30\n"));
		assert_int_equal(guests[i].pauses, 1);
	}
	assert_fits_its_image(&guests[1]);
	xp_test_shell("for pid in $(grep -slE '^[0-9]+ .xenprof-worker. . %d ' /proc/[0-9]*/stat | "
	              "cut -d/ -f3); do grep -q '^Seccomp:.2' /proc/$pid/status && "
	              "! grep -q '^[UG]id:.0' /proc/$pid/status && echo; done | wc -l | grep -qx 2",
	              getpid());
	for (size_t i = 0; i < XP_COUNT(guests); i++)
		xp_replay_end(&guests[i]);
	xp_readers_drop(&readers);
	xp_test_shell(tables, getpid(), 0);
}

static void a_guest_that_has_ended_is_not_read_and_keeps_its_kernels_names(void **state)
{
	XP_AUTO(xp_snapshot) snapshot = XP_SNAPSHOT_OR_SKIP("6.1");
	struct xp_replay guest = { .snapshot = snapshot };
	struct xp_readers *readers = xp_readers_new();

	(void)state;
	look(&guest, readers, true);
	xp_reader_revoke(guest.reader);
	const unsigned long reads = guest.reads;

	for (int cpu = 0; cpu < XP_SNAPSHOT_CPUS; cpu++)
		assert_non_null(ask(&guest, cpu));
	assert_int_equal(guest.reads, reads);
	assert_true(has_defined(&guest, "do_idle\n"));
	assert_string_equal(guest.note, "");
	xp_replay_end(&guest);
	xp_readers_drop(&readers);
}

static void a_worker_names_nothing_of_another_kernel(void **state)
{
	XP_AUTO(xp_snapshot) before = XP_SNAPSHOT_OR_SKIP("6.1");
	XP_AUTO(xp_snapshot) after = XP_SNAPSHOT_OR_SKIP("5.10");
	struct xp_replay guest = { .snapshot = before };
	struct xp_readers *readers = xp_readers_new();

	(void)state;
	look(&guest, readers, true);
	for (int cpu = 0; cpu < XP_SNAPSHOT_CPUS; cpu++, guest.later_ns += 2 * XP_NS_PER_S)
		assert_non_null(ask(&guest, cpu));
	guest.snapshot = after;
	assert_null(ask(&guest, XP_SNAPSHOT_MODULE));
	assert_int_equal(guest.result.look, XP_LOOK_FAILED);
	assert_string_equal(guest.note, "it went on to another kernel");
	xp_replay_end(&guest);
	xp_readers_drop(&readers);
}

static void past_its_limits_a_guest_gets_fewer_names_and_a_note(void **state)
{
	XP_AUTO(xp_snapshot) snapshot = XP_SNAPSHOT_OR_SKIP("6.1");
	struct xp_replay guests[] = { { .snapshot = snapshot, .saved_frames = 2 },
		                      { .snapshot = snapshot, .saved_cpu_ns = 1 } };
	const char *const causes[] = { "more reading", "share of dom0's time" };
	struct xp_readers *readers = xp_readers_new();

	(void)state;
	for (size_t i = 0; i < XP_COUNT(guests); i++) {
		look(&guests[i], readers, true);
		const unsigned long looked = guests[i].frames_read;

		assert_int_equal(ask(&guests[i], XP_SNAPSHOT_XZ)->end, XENPROF_END_NO_ANSWER);
		assert_non_null(xp_replay_await(&guests[i], XENPROF_MSG_NOTE).body);
		assert_non_null(strstr(guests[i].note, causes[i]));
		assert_in_range(guests[i].frames_read - looked, 0, i ? 100 : 4);
		xp_replay_end(&guests[i]);
	}
	xp_readers_drop(&readers);
}

static void a_worker_that_is_ended_at_once_is_reaped(void **state)
{
	XP_AUTO(xp_snapshot) snapshot = XP_SNAPSHOT_OR_SKIP("6.1");
	struct xp_replay guests[] = { { .snapshot = snapshot }, { .snapshot = snapshot } };
	struct xp_readers *readers = xp_readers_new();

	(void)state;
	xp_test_succeeds(xp_replay_start(&guests[0], readers, true));
	xp_replay_end(&guests[0]);
	look(&guests[1], readers, false);
	xp_replay_end(&guests[1]);
	xp_readers_drop(&readers);
	assert_int_equal(guests[0].reads, 0);
	assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

static int publish(struct xp_table_user *user, int draft, const char *bytes)
{
	assert_int_equal(write(draft, bytes, strlen(bytes)), strlen(bytes));
	return xp_table_publish(user);
}

static void a_table_is_sealed_shared_and_freed_with_its_last_user(void **state)
{
	XP_AUTO(xp_tables) tables = xp_tables_new();
	XP_AUTO(xp_table_user) first = xp_table_user_new(tables);
	XP_AUTO(xp_table_user) second = xp_table_user_new(tables);
	XP_AUTO(xp_table_user) third = xp_table_user_new(tables);
	const struct xp_table_key key = { .size = 4, .hash = { 1, 2 } };
	bool is_draft;

	(void)state;
	// Two looks at one kernel often run side by side.
	const int drafts[] = { xp_table_find(first, &key, &is_draft),
		               xp_table_find(second, &key, &is_draft) };

	assert_true(is_draft && drafts[0] != drafts[1]);
	const int table = publish(first, drafts[0], "same");

	assert_int_equal(publish(second, drafts[1], "same"), table);
	assert_int_equal(xp_table_find(third, &key, &is_draft), table);
	assert_false(is_draft);
	assert_true(pwrite(table, "x", 1, 0) < 0 && ftruncate(table, 0) < 0);
	xp_table_user_drop(&first);
	xp_table_user_drop(&second);
	assert_true(fcntl(table, F_GETFD) >= 0);
	xp_table_user_drop(&third);
	assert_true(fcntl(table, F_GETFD) < 0);
}

static void tables_are_bounded_and_one_that_could_change_is_refused(void **state)
{
	XP_AUTO(xp_tables) tables = xp_tables_new();
	XP_AUTO(xp_table_user) user = xp_table_user_new(tables);
	struct xp_table_key key = { .size = 1 };
	bool is_draft;

	(void)state;
	assert_true(xp_table_publish(user) < 0);
	void *mapped =
		mmap(NULL, 1, PROT_WRITE, MAP_SHARED, xp_table_find(user, &key, &is_draft), 0);

	assert_true(mapped != MAP_FAILED && xp_table_publish(user) < 0);
	munmap(mapped, 1);
	assert_true(xp_table_find(user,
	                          &(struct xp_table_key){ .size = XP_MAX_TABLE_BYTES_PER_GUEST },
	                          &is_draft) < 0);
	for (; key.hash[0] < XP_MAX_TABLES_PER_GUEST; key.hash[0]++)
		assert_true(publish(user, xp_table_find(user, &key, &is_draft), "x") >= 0);
	assert_true(xp_table_find(user, &key, &is_draft) < 0);
}

static void guests_leave_the_session_some_descriptors(void **state)
{
	XP_AUTO(xp_tables) tables = xp_tables_new();
	XP_AUTO(xp_table_user) user = xp_table_user_new(tables);
	XP_AUTO(xp_readers) readers = xp_readers_new();
	struct xp_table_key key = { .size = 1 };
	struct rlimit before;
	bool is_draft;

	(void)state;
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, before.rlim_max }), 0);
	while (publish(user, xp_table_find(user, &key, &is_draft), "x") >= 0)
		key.hash[0]++;
	XP_AUTO(xp_error) error = xp_replay_start(&(struct xp_replay){ 0 }, readers, true);

	assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
	assert_int_equal(key.hash[0], 16);
	assert_true(error && strstr(error->message, "ulimit -n"));
}

static bool is_refused(long result)
{
	return result < 0 && errno == EPERM;
}

static void a_confined_process_has_no_files_children_or_signals(void **state)
{
	const pid_t child = fork();
	int status;

	(void)state;
	if (!child) {
		const pid_t self = getpid();

		_exit(xp_drop_privileges() || xp_confine() || !is_refused(open("/", O_RDONLY)) ||
		      !is_refused(memfd_create("more", 0)) || !is_refused(kill(self, 0)) ||
		      !is_refused(fork()) || sysinfo(&(struct sysinfo){ 0 }));
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_look_without_names_takes_a_fingerprint_and_leaves),
		cmocka_unit_test(guests_with_one_kernel_share_its_tables_and_get_names),
		cmocka_unit_test(a_guest_that_has_ended_is_not_read_and_keeps_its_kernels_names),
		cmocka_unit_test(a_worker_names_nothing_of_another_kernel),
		cmocka_unit_test(past_its_limits_a_guest_gets_fewer_names_and_a_note),
		cmocka_unit_test(a_worker_that_is_ended_at_once_is_reaped),
		cmocka_unit_test(a_table_is_sealed_shared_and_freed_with_its_last_user),
		cmocka_unit_test(tables_are_bounded_and_one_that_could_change_is_refused),
		cmocka_unit_test(guests_leave_the_session_some_descriptors),
		cmocka_unit_test(a_confined_process_has_no_files_children_or_signals),
	};

	// LeakSanitizer's check at exit cannot trace a process that has given up root.
	if (argc > 1 && !strcmp(argv[1], XP_LAUNCHER_COMMAND))
		_exit(xp_launcher_main());
	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Threads' cgroups, through moves, execs and exits.
#include <string.h>
#include <unistd.h>

#include "domu-agent/processes/cgroups.h"
#include "domu-agent/system/procfs.h"
#include "tests/unit/support/images.h"

static const char *parse(const char *text)
{
	static char copy[256];

	snprintf(copy, sizeof(copy), "%s", text);
	return xp_cgroup_parse(copy) ?: "unknown";
}

static void the_hierarchy_that_is_in_use_is_chosen(void **state)
{
	(void)state;
	assert_string_equal(parse("0::/a:b\n"), "/a:b");
	assert_string_equal(parse("0::/\n"), "/");
	assert_string_equal(parse("3:cpu,cpuacct:/c\n1:name=systemd:/s\n0::/\n"), "/s");
	assert_string_equal(parse("4:cpuset:/x\n3:cpuacct,cpu:/c\n"), "/c");
	assert_string_equal(parse("4:cpuset:/x\nnonsense\n"), "unknown");
	assert_string_equal(parse(""), "unknown");
}

static const char *cgroup_at(struct xp_cgroups *cgroups, const struct xp_task *task, uint64_t time)
{
	const struct xp_time_bounds when = { .earliest = time, .latest = time };

	return xp_cgroups_find(cgroups, task, when, 1000) ?: "unknown";
}

static void an_exit_tells_the_cgroup_back_to_the_last_move(void **state)
{
	struct xp_cgroups cgroups = { .sees_moves = true };
	struct xp_tasks tasks = { 0 };
	const struct xp_task *shell = xp_tasks_fork(&tasks, 1, 7, 7, 10);

	(void)state;
	xp_cgroups_created(&cgroups, 99, "/docker/a", 15);
	shell->process->moved = 20;
	xp_tasks_rename(&tasks, 7, 7, "true", true, 30);
	struct xp_task *program = xp_tasks_newest(&tasks, 7);

	xp_cgroups_exiting(&cgroups, program, 99, 40);
	xp_tasks_exit(&tasks, 7, 41);
	const struct xp_task *stranger = xp_tasks_fork(&tasks, 1, 7, 7, 50);

	xp_tasks_exit(&tasks, 7, 60);
	assert_string_equal(cgroup_at(&cgroups, shell, 12), "unknown");
	assert_string_equal(cgroup_at(&cgroups, shell, 25), "/docker/a");
	assert_string_equal(cgroup_at(&cgroups, program, 35), "/docker/a");
	assert_string_equal(cgroup_at(&cgroups, stranger, 55), "unknown");
	// Forgetting makes room, and gives no thread another's path.
	for (uint64_t id = 100; id < 10000; id++) {
		XP_AUTO_FREE char *path = xp_format("/%d", (int)id);

		xp_cgroups_created(&cgroups, id, path, 70);
	}
	assert_in_range(cgroups.paths.count, 1, 8192);
	assert_string_equal(cgroup_at(&cgroups, program, 35), "unknown");
	xp_tasks_clear(&tasks);
	xp_cgroups_clear(&cgroups);
}

static void a_living_thread_is_read_once_and_again_after_a_move(void **state)
{
	XP_AUTO_FREE char *own = xp_proc_read(NULL, "/proc/self/cgroup");
	const char *expected = xp_cgroup_parse(own) ?: "unknown";
	struct xp_cgroups cgroups = { .sees_moves = true };
	struct xp_tasks tasks = { 0 };
	struct xp_task *self = xp_tasks_add(&tasks, getpid(), getpid(), "test");

	(void)state;
	xp_cgroups_created(&cgroups, 99, "/before", 5);
	xp_cgroups_exiting(&cgroups, self, 99, 10);
	assert_string_equal(cgroup_at(&cgroups, self, 10 * XP_NS_PER_S), "/before");
	self->process->moved = 20;
	assert_string_equal(cgroup_at(&cgroups, self, 30), expected);
	assert_int_equal(self->cgroup_seen, 1000);
	xp_tasks_clear(&tasks);
	xp_cgroups_clear(&cgroups);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_hierarchy_that_is_in_use_is_chosen),
		cmocka_unit_test(an_exit_tells_the_cgroup_back_to_the_last_move),
		cmocka_unit_test(a_living_thread_is_read_once_and_again_after_a_move),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// What a parser can and cannot do, by itself and through its broker.
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "domu-agent/privsep/broker.h"
#include "domu-agent/privsep/requests.h"
#include "domu-agent/processes/perf_map.h"
#include "domu-agent/system/procfs.h"
#include "tests/unit/support/images.h"

// cmocka's assertions cannot leave the child.
#define EXPECT(condition)                                                                          \
	XP_TRY((condition) ? NULL : xp_error_os("line %d: %s", __LINE__, #condition))

static bool is_named(void *context, const char *path)
{
	(void)context;
	return !strcmp(path, "named") || !strcmp(path, "archive");
}

static bool is_program(void *context, const char *path, int fd)
{
	(void)context;
	(void)path;
	return xp_is_program(fd);
}

static const struct xp_sandbox_policy policy = {
	.is_input = is_named,
	.may_read = is_program,
	.output = "out",
	.output_directory = "archive",
};

static void run_as_root(const struct xp_sandbox_policy *rules, xp_sandbox_work *work)
{
	if (geteuid())
		skip(); // there is nothing to give up
	xp_test_succeeds(xp_sandbox_run(rules, work));
}

static bool can_read(const char *path)
{
	XP_AUTO_CLOSE int fd = xp_fs_open(path, O_RDONLY);

	return fd >= 0;
}

static bool can_write(const char *draft_name, const char *path)
{
	XP_AUTO_FREE char *draft = xp_format("%s", draft_name);
	XP_AUTO_CLOSE int fd = xp_fs_mkstemp(draft);

	if (fd >= 0 && write(fd, "new", 3) == 3 && !xp_fs_rename(draft, path))
		return true;
	xp_fs_unlink(draft);
	return false;
}

static struct xp_error *look_for_privileges(void *context)
{
	(void)context;
	EXPECT(!xp_is_privileged() && getuid() == 65534 && getegid() == 65534);
	EXPECT(!getgroups(0, NULL));
	EXPECT(seteuid(0));
	EXPECT(unshare(CLONE_NEWUSER) && errno == EPERM);
	EXPECT(socket(AF_UNIX, SOCK_STREAM, 0) < 0 && errno == EPERM);
	// Without the filter, this is EBADF.
	EXPECT(ioctl(-1, TIOCSTI, "") && errno == EPERM);
	EXPECT(ioctl(-1, TIOCSPGRP, "") && errno == EPERM && setsid() < 0);
	EXPECT(ioctl(-1, TIOCGWINSZ, "") && errno == EBADF);
	EXPECT(fcntl(50, F_GETFD) < 0);
	return NULL;
}

static void the_child_has_no_privilege_and_no_way_to_one(void **state)
{
	XP_AUTO_CLOSE int inherited = dup2(STDERR_FILENO, 50);

	(void)state;
	assert_int_equal(inherited, 50);
	run_as_root(&policy, look_for_privileges);
}

static struct xp_error *read_files(void *context)
{
	(void)context;
	EXPECT(can_read("named") && can_read("program") && can_read("public"));
	EXPECT(!can_read("secret") && !can_read("link") && !can_read("core"));
	EXPECT(!can_read("archive"));
	return NULL;
}

static void it_reads_inputs_and_programs_but_no_secret(void **state)
{
	(void)state;
	xp_test_shell("chmod 755 . && umask 077 && echo a >named && echo b >secret && "
	              "echo c >public && chmod 644 public && ln -s secret link && mkdir archive && "
	              "cat /bin/sh >program && cat /bin/sh >core && "
	              "printf '\\4' | dd of=core bs=1 seek=16 conv=notrunc status=none");
	run_as_root(&policy, read_files);
}

static struct xp_error *write_files(void *context)
{
	(void)context;
	EXPECT(can_write("out.XXXXXX", "out"));
	EXPECT(!xp_fs_mkdirs("archive/a/b") && can_write("archive/a/b/XXXXXX", "archive/a/b/c"));

	EXPECT(!can_write("out.XXXXXX", "victim") && !can_write("kept/XXXXXX", "out"));
	EXPECT(!can_write("out.XXXXXX", "archive/../victim") && xp_fs_mkdirs("archive/../new"));
	EXPECT(!can_write("out.XXXXXX", "archive-2") && xp_fs_mkdirs("new"));
	EXPECT(!symlink("../kept", "archive/way"));
	EXPECT(!can_write("out.XXXXXX", "archive/way/file") && xp_fs_mkdirs("archive/way/new"));
	EXPECT(xp_fs_rename("victim", "out") && xp_fs_unlink("victim"));
	EXPECT(xp_fs_open("victim", O_WRONLY | O_TRUNC) < 0);
	EXPECT(write(xp_fs_open("archive/other-name", O_WRONLY | O_TRUNC), "x", 1) < 0);
	return NULL;
}

static void it_writes_its_outputs_and_nothing_else(void **state)
{
	(void)state;
	xp_test_shell("chmod 755 . && mkdir -p archive kept && chmod 777 archive && "
	              "echo old >victim && ln victim archive/other-name");
	run_as_root(&policy, write_files);
	xp_test_shell("[ \"$(stat -c '%%u %%a' out archive/a/b/c archive/a | xargs)\" = "
	              "'0 600 0 600 0 700' ] && grep -q new out && grep -q old victim && "
	              "rmdir kept && [ ! -e new ]");
}

static struct xp_error *fail_plainly(void *context)
{
	(void)context;
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "the cause"), "the remedy");
}

static struct xp_error *die_with_a_draft(void *context)
{
	(void)context;
	EXPECT(xp_fs_mkstemp((char[]){ "out.XXXXXX" }) >= 0);
	raise(SIGKILL);
	return NULL;
}

static void its_errors_and_its_death_are_reported(void **state)
{
	(void)state;
	xp_test_fails(xp_sandbox_run(&policy, fail_plainly), XP_ERR_USAGE, "the remedy");
	xp_test_fails(xp_sandbox_run(&policy, die_with_a_draft), XP_ERR_MALFORMED, "Killed");
	xp_test_shell("! ls out.* 2>/dev/null");
}

static bool can_read_kernel(uint64_t address)
{
	return xp_sandbox_call(&(struct xp_request){ .type = XP_REQUEST_KERNEL_MEMORY,
	                                             .numbers = { address, 8 } },
	                       NULL) ||
	       errno != EPERM;
}

static struct xp_error *ask_as_the_agent(void *context)
{
	XP_AUTO_FREE char *maps = xp_proc_read(NULL, "/proc/%d/maps", getppid());
	XP_AUTO_FREE char *environment = xp_format("/proc/%d/environ", getppid());
	XP_AUTO_FREE char *detour = xp_format("/proc/%d/cwd/maps", getppid());

	(void)context;
	EXPECT(maps && strstr(maps, "[stack]"));
	EXPECT(!can_read(environment) && !can_read(detour) && !can_read("/proc/kcore"));
	EXPECT(!xp_proc_list(NULL, ".") && !xp_proc_list(NULL, "/proc/%d/fd", getppid()));
	EXPECT(!can_read_kernel(0xffff888000001000) && !can_read_kernel(0));
	EXPECT(xp_perf_map_open(getppid()) < 0 && errno == EPERM);
	return NULL;
}

static void the_agents_broker_gives_no_secret(void **state)
{
	XP_AUTO(xp_live_kernel) kernel = xp_live_kernel_new();
	struct xp_agent agent = { .kernel = kernel, .socket = -1 };
	const struct xp_sandbox_policy rules = xp_broker_policy(&agent);

	(void)state;
	xp_live_kernel_look(kernel, false);
	// One is reached through /proc, and the other has a second name as our perf map.
	xp_test_shell("umask 077 && echo secret >maps && echo secret >/tmp/perf-%d.map && "
	              "ln /tmp/perf-%d.map /tmp/perf-%d.map.other",
	              getpid(), getpid(), getpid());
	XP_AUTO(xp_error) error = geteuid() ? NULL : xp_sandbox_run(&rules, ask_as_the_agent);

	xp_test_shell("rm /tmp/perf-%d.map /tmp/perf-%d.map.other", getpid(), getpid());
	if (geteuid())
		skip(); // there is nothing to give up
	xp_test_succeeds(XP_TAKE(error));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_child_has_no_privilege_and_no_way_to_one),
		cmocka_unit_test(it_reads_inputs_and_programs_but_no_secret),
		cmocka_unit_test(it_writes_its_outputs_and_nothing_else),
		cmocka_unit_test(its_errors_and_its_death_are_reported),
		cmocka_unit_test(the_agents_broker_gives_no_secret),
	};

	return cmocka_run_group_tests(tests, xp_test_enter_scratch, xp_test_leave_scratch);
}

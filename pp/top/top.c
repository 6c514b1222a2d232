// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof top`: runs a session into a small recording, and shows the newest part of that.
#include "pp/top/top.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/history/upkeep.h"
#include "pp/cli/confine.h"
#include "pp/delegate.h"
#include "pp/top/screen.h"

#define MAX_MESSAGE_BYTES (1 << 20)

struct screen {
	const char *path;
	int session_fd;
};

static pid_t session;

/** The screen ends when the session does, and so the recording is always removed. */
static void end_session(int signal_number)
{
	(void)signal_number;
	kill(session, SIGTERM);
}

static void end_with_parent(gpointer unused)
{
	(void)unused;
	prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static struct xp_error *run_screen(void *context)
{
	const struct screen *screen = context;

	return xp_screen_run(screen->path, screen->session_fd);
}

static struct xp_error *show(const char *path, int session_fd)
{
	return xp_run_confined(path, session_fd, run_screen,
	                       &(struct screen){ .path = path, .session_fd = session_fd });
}

/** A thread. With its pipe it stands in for pidfd_open(), which needs Linux 5.3. */
static gpointer close_when_session_ends(gpointer fd)
{
	TEMP_FAILURE_RETRY(waitid(P_PID, session, &(siginfo_t){ 0 }, WEXITED | WNOWAIT));
	close(GPOINTER_TO_INT(fd));
	return NULL;
}

static struct xp_error *watch(const char *path)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return xp_error_os("cannot watch the session");
	XP_AUTO_CLOSE int session_fd = ends[0];

	g_thread_unref(g_thread_new("watch", close_when_session_ends, GINT_TO_POINTER(ends[1])));
	// The file appears when sampling begins.
	while (access(path, F_OK))
		if (poll(&(struct pollfd){ .fd = session_fd, .events = POLLIN }, 1, 100) > 0)
			return NULL;
	return show(path, session_fd);
}

static bool has_option(const char **arguments, const char *option)
{
	for (; *arguments && strcmp(*arguments, "--"); arguments++)
		if (g_str_has_prefix(*arguments, option))
			return true;
	return false;
}

static struct xp_error *record_and_watch(const char **options, const char *path)
{
	XP_AUTO_FREE char *coordinator = NULL;
	XP_AUTO_CLOSE int messages = memfd_create("messages", MFD_CLOEXEC);
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autoptr(GError) failure = NULL;
	int status;

	XP_TRY(xp_find_coordinator(false, &coordinator));
	g_strv_builder_add_many(builder, coordinator, "record", "--quiet", "--no-stacks",
	                        "--output", path, NULL);
	if (!has_option(options, "--max-size"))
		g_strv_builder_add(builder, "--max-size=4");
	g_strv_builder_addv(builder, options);
	g_auto(GStrv) arguments = g_strv_builder_end(builder);

	if (!g_spawn_async_with_fds(NULL, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
	                            end_with_parent, NULL, &session, -1, messages, messages,
	                            &failure))
		return xp_error_new(XP_ERR_SYSTEM, "%s", failure->message);
	signal(SIGHUP, end_session);
	signal(SIGINT, end_session);
	signal(SIGTERM, end_session);
	struct xp_error *error = watch(path);

	kill(session, SIGTERM);
	waitpid(session, &status, 0);
	// What it had to say would have spoilt the screen.
	sendfile(STDERR_FILENO, messages, &(off_t){ 0 }, MAX_MESSAGE_BYTES);
	if (!error && status)
		return xp_error_new(XP_ERR_SYSTEM, "there is no session to show");
	return error;
}

struct xp_error *xp_top(int argc, const char **argv)
{
	if (g_strv_contains(argv, "--help") || g_strv_contains(argv, "-?")) {
		puts("Usage: xenprof top [OPTION...]   watch the host, with the options of "
		     "`record`\n"
		     "       xenprof top FILE          watch a recording, running or finished, or "
		     "a history\n"
		     "With neither, while `serve` runs, it watches that one's history.");
		return NULL;
	}
	if (has_option(argv, "-o") || has_option(argv, "--output"))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "top keeps no recording"),
		                       "run `xenprof start -o FILE`, then `xenprof top FILE`");
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "top needs a terminal"),
		                       "use `xenprof record` and `xenprof report`");
	if (argc == 2 && argv[1][0] != '-')
		return show(argv[1], -1);
	if (argc == 1 && xp_history_is_served(XP_HISTORY_DIRECTORY))
		return show(XP_HISTORY_DIRECTORY, -1);

	g_autofree char *directory = g_dir_make_tmp("xenprof-top.XXXXXX", NULL);

	if (!directory)
		return xp_error_remedy(xp_error_os("cannot make a temporary directory"),
		                       "set TMPDIR");
	XP_AUTO_FREE char *path = xp_format("%s/live", directory);
	struct xp_error *error = record_and_watch(argv + 1, path);

	unlink(path);
	rmdir(directory);
	return error;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// `start`, `stop` and `status`: a session that outlives the command that began it.
#include "coordinator/commands/detached.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "coordinator/session/lock.h"
#include "coordinator/session/session.h"

static int started[2];
static int but_serve;

// opcontrol must not take the session of `serve` for its daemon.
static const struct poptOption status_options[] = {
	{ "but-serve", 0, POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, &but_serve, 0, NULL, NULL },
	POPT_TABLEEND
};

static int create_file(const char *name)
{
	XP_AUTO_FREE char *path = xp_run_path(name);

	return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

/** Returns whether it was there. */
static bool remove_file(const char *name)
{
	XP_AUTO_FREE char *path = xp_run_path(name);

	return !unlink(path);
}

static void leave_terminal(void)
{
	XP_AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	XP_AUTO_CLOSE int log = create_file(XP_LOG_FILE);
	XP_AUTO_CLOSE int mark = create_file(XP_UNFINISHED_FILE);

	prctl(PR_SET_PDEATHSIG, 0);
	setsid();
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	dup2(log < 0 ? null : log, STDERR_FILENO);
	if (write(started[1], "", 1) == 1)
		xp_close(&started[1]);
}

static struct xp_error *run_start(const char *const *operands)
{
	struct xp_options options;
	char byte;
	int status;

	XP_TRY(xp_options_finish(operands, &options));
	options.is_detached = true;
	const pid_t pid = pipe2(started, O_CLOEXEC) ? -1 : fork();

	if (pid < 0)
		return xp_error_os("cannot start a process");
	if (!pid) {
		// Until sampling begins, whatever ends `start` ends the session.
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		XP_TRY(xp_session_run(&options, leave_terminal));
		remove_file(XP_UNFINISHED_FILE);
		return NULL;
	}
	xp_close(&started[1]);
	if (read(started[0], &byte, 1) != 1) {
		// It has said why.
		waitpid(pid, &status, 0);
		exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
	}
	if (!options.quiet)
		xp_say("recording to %s as pid %d; end it with `xenprof stop`", options.output,
		       pid);
	return NULL;
}

/** Pass on what a detached session has said, and this has not yet printed. */
static void print_log(void)
{
	static size_t printed;
	XP_AUTO_FREE char *path = xp_run_path(XP_LOG_FILE);
	g_autofree char *log = NULL;
	size_t size;

	if (g_file_get_contents(path, &log, &size, NULL) && size > printed)
		printed += fwrite(log + printed, 1, size - printed, stderr);
}

static struct xp_error *no_session(void)
{
	pid_t pid;

	XP_TRY(xp_lock_find_holder(XP_LOCK_SERVE, &pid));
	if (pid)
		return xp_error_remedy(
			xp_error_new(XP_ERR_BUSY, "the only session is that of `xenprof serve`"),
			"end it with `systemctl stop xenprof`, or for the time of one command "
			"with `xenprof serve --pause -- COMMAND`");
	return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND, "no session is running"),
	                       "begin one with `xenprof start`");
}

static struct xp_error *run_stop(const char *const *operands)
{
	pid_t pid;

	(void)operands;
	XP_TRY(xp_lock_find_holder(XP_LOCK_USER, &pid));
	if (pid)
		XP_TRY(xp_lock_stop_holder(pid, print_log));
	print_log();
	const bool was_detached = remove_file(XP_LOG_FILE);

	if (remove_file(XP_UNFINISHED_FILE))
		return xp_error_remedy(xp_error_new(XP_ERR_SYSTEM, "the session did not end well"),
		                       "its recording still reads, up to its last whole chunk");
	return pid || was_detached ? NULL : no_session();
}

static struct xp_error *run_status(const char *const *operands)
{
	XP_AUTO_FREE char *status = NULL;
	enum xp_lock_kind kind = XP_LOCK_USER;
	pid_t pid;

	(void)operands;
	XP_TRY(xp_lock_find_holder(kind, &pid));
	print_log();
	if (!pid && !but_serve) {
		kind = XP_LOCK_SERVE;
		XP_TRY(xp_lock_find_holder(kind, &pid));
	}
	if (!pid)
		return no_session();
	XP_TRY(xp_lock_ask_status(kind, pid, &status));
	fputs(status, stdout);
	return NULL;
}

const struct xp_command xp_start_command = {
	.name = "start",
	.summary = "begin recording in the background",
	.options = xp_session_options,
	.run = run_start,
};

const struct xp_command xp_stop_command = {
	.name = "stop",
	.summary = "end the running session and save its recording",
	.run = run_stop,
};

const struct xp_command xp_status_command = {
	.name = "status",
	.summary = "show the running session",
	.options = status_options,
	.run = run_status,
};

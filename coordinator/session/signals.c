// SPDX-License-Identifier: GPL-3.0-or-later
// What ends a session from outside: a signal, or the exit of the user's command.
#include "coordinator/session/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define SILENT_WAIT_MS 2000

struct xp_error *xp_signals_catch(struct xp_signals *signals)
{
	static const int caught[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGPIPE, SIGXFSZ };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < XP_COUNT(caught); i++) {
		struct sigaction action;

		// Under nohup, a hang-up is to be ignored.
		sigaction(caught[i], NULL, &action);
		if (caught[i] != SIGHUP || action.sa_handler != SIG_IGN)
			sigaddset(&set, caught[i]);
	}
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return signals->fd < 0 ? xp_error_os("cannot catch signals") : NULL;
}

void xp_signals_read(struct xp_signals *signals)
{
	struct signalfd_siginfo signal;

	while (read(signals->fd, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGCHLD || signal.ssi_signo == SIGPIPE ||
		    signal.ssi_signo == SIGXFSZ)
			continue;
		signals->must_end = true;
		signals->is_from_terminal = signal.ssi_code == SI_KERNEL;
	}
	if (signals->command && waitpid(signals->command, &signals->command_status, WNOHANG) > 0) {
		// Its death by the same Ctrl-C is no failure.
		if (signals->must_end)
			signals->command_status = 0;
		signals->command = 0;
		signals->must_end = true;
	}
}

void xp_signals_end_command(struct xp_signals *signals)
{
	if (signals->command)
		kill(signals->command, SIGTERM);
	signals->command = 0;
}

void xp_signals_await_command(struct xp_signals *signals, const char *name)
{
	xp_signals_read(signals);
	// The terminal's own signal has reached it too, and it may be cleaning up.
	if (signals->command && !signals->is_from_terminal)
		kill(signals->command, SIGTERM);
	signals->must_end = false;
	for (int ms = SILENT_WAIT_MS; signals->command && !signals->must_end;
	     xp_signals_read(signals)) {
		if (poll(&(struct pollfd){ .fd = signals->fd, .events = POLLIN }, 1, ms))
			continue;
		xp_say("the recording is saved; waiting for %s to end, or for Ctrl-C", name);
		ms = -1;
	}
}

struct xp_error *xp_signals_command_failure(const struct xp_signals *signals, const char *name,
                                            const char *what_is_whole)
{
	const int status = signals->command_status;

	if (!status)
		return NULL;
	return xp_error_new(XP_ERR_SYSTEM, "%s %s %d; %s", name,
	                    WIFEXITED(status) ? "exited with status" : "was killed by signal",
	                    WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
	                    what_is_whole);
}

struct xp_error *xp_signals_command_status(const struct xp_signals *signals, const char *name)
{
	const int status = signals->command_status;
	struct xp_error *error =
		xp_signals_command_failure(signals, name, "the recording is whole");

	if (error)
		error->exit_status =
			WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	return error;
}

struct xp_error *xp_signals_interruption(const struct xp_signals *signals)
{
	if (!signals->must_end)
		return NULL;
	struct xp_error *error = xp_error_new(XP_ERR_BUSY, "interrupted before sampling began");

	error->os_error = EINTR;
	return error;
}

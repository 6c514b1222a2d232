// SPDX-License-Identifier: GPL-3.0-or-later
// The session of `xenprof serve`, and pausing it for a command.
#include "coordinator/commands/serving.h"

#include <errno.h>
#include <sys/wait.h>

#include "coordinator/session/pause.h"
#include "coordinator/session/session.h"
#include "lib/history/gaps.h"
#include "lib/history/service.h"
#include "lib/util/spawn.h"

static struct xp_error *run_session(const char *const *operands)
{
	struct xp_options options;

	XP_TRY(xp_options_finish(operands, &options));
	options.is_serving = options.source.refuses_drawbacks = true;

	XP_AUTO(xp_error) error = xp_session_run(&options, NULL);
	XP_AUTO_FREE char *pause = xp_pause_reason();

	if (error && error->os_error == EINTR)
		xp_error_drop(&error);
	if (pause && !error)
		xp_say("a gap in the history begins: %s", pause);
	xp_gap_begin(options.output, error ? error->message : pause ?: "serve was stopped");
	return XP_TAKE(error);
}

static struct xp_error *run_paused(const char *const *command)
{
	XP_AUTO_FREE char *reason = xp_format("serve was paused for %s", command[0]);
	struct xp_signals signals = { .fd = -1 };
	XP_AUTO_CLOSE int pause = -1;

	XP_TRY(xp_signals_catch(&signals));
	XP_TRY(xp_pause_serve(reason, &signals, &pause));

	pid_t pid;
	int status;

	// Our signals stay blocked. The terminal's reach the command, and the pause lasts as it
	// does.
	XP_TRY(xp_spawn(command, NULL, &pid));
	if (waitpid(pid, &status, 0) < 0)
		return xp_error_os("cannot wait for %s", command[0]);
	exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

const struct xp_command xp_serve_session_command = {
	.name = XP_SERVE_SESSION,
	.summary = "record into a history",
	.options = xp_session_options,
	.run = run_session,
};

const struct xp_command xp_serve_pause_command = {
	.name = XP_SERVE_PAUSE,
	.summary = "run a command while `serve` does not sample",
	.operands = "-- COMMAND...",
	.min_operands = 1,
	.max_operands = -1,
	.run = run_paused,
};

// SPDX-License-Identifier: GPL-3.0-or-later
// Starting another program, without the signal mask that a session sets.
#include "lib/util/spawn.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

static const char *remedy_for(const char *program, int failure)
{
	if (failure == EACCES)
		return "make it executable with `chmod +x`";
	if (failure == ENOEXEC)
		return "begin a script with `#!/bin/sh`, or build a program for this machine";
	if (strchr(program, '/') && !access(program, X_OK))
		return "check the interpreter on its `#!` line, which must not end in CRLF";
	return "check its name and PATH";
}

struct xp_error *xp_spawn(const char *const *arguments, const struct xp_spawn_helper *helper,
                          pid_t *pid)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, broken_pipe;

	sigemptyset(&none);
	posix_spawn_file_actions_init(&files);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	// libxenstore ignores this signal, for all threads, while it waits for an answer.
	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	posix_spawnattr_setsigdefault(&attributes, &broken_pipe);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
	                                              (helper ? POSIX_SPAWN_SETSID : 0));
	if (helper) {
		posix_spawn_file_actions_adddup2(&files, helper->input, STDIN_FILENO);
		posix_spawn_file_actions_adddup2(&files, helper->error, STDOUT_FILENO);
		posix_spawn_file_actions_adddup2(&files, helper->error, STDERR_FILENO);
	}
	const int failure = posix_spawnp(pid, arguments[0], &files, &attributes,
	                                 (char *const *)arguments, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	if (!failure)
		return NULL;
	const char *remedy = remedy_for(arguments[0], failure);

	errno = failure;
	return xp_error_remedy(xp_error_os("cannot run %s", arguments[0]), "%s", remedy);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// What ends a session from outside: a signal, or the exit of the user's command.
#pragma once

#include <sys/types.h>

#include "lib/util/error.h"

/** Start with an fd of -1, and the rest as zeros. */
struct xp_signals {
	int fd;                // readable when xp_signals_read() has something to do
	bool must_end;         // the caller may clear it, to wait for another signal
	bool is_from_terminal; // the last such signal was
	pid_t command;         // while it runs
	int command_status;
};

XP_RESULT xp_signals_catch(struct xp_signals *signals);
void xp_signals_read(struct xp_signals *signals);
/** Send SIGTERM to the command if it still runs, and wait for it no more. */
void xp_signals_end_command(struct xp_signals *signals);
/** Have the command, which is called @name and still runs, end. Wait for that or for a signal. */
void xp_signals_await_command(struct xp_signals *signals, const char *name);
/** The error for a command called @name that has exited with a failure, or NULL. */
XP_RESULT xp_signals_command_failure(const struct xp_signals *signals, const char *name,
                                     const char *what_is_whole);
/** The same, with which we exit as a shell would have. */
XP_RESULT xp_signals_command_status(const struct xp_signals *signals, const char *name);
/** The error for a signal that came before sampling began, with EINTR; or NULL. */
XP_RESULT xp_signals_interruption(const struct xp_signals *signals);

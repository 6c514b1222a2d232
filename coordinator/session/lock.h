// SPDX-License-Identifier: GPL-3.0-or-later
// How other processes find the running session: a lock that names its pid, and a socket that
// tells its status.
#pragma once

#include <sys/types.h>

#include "lib/util/error.h"

#define XP_RUN_DIRECTORY "/run/xenprof" // root's

// What a detached session says, until `stop` passes it on. The second file marks a failure.
#define XP_LOG_FILE "log"
#define XP_UNFINISHED_FILE "unfinished"

/** A host has at most one session of each kind, and pause.h has them take turns. */
enum xp_lock_kind {
	XP_LOCK_USER,
	XP_LOCK_SERVE
};

/** Closing both gives the lock up, however the process ends. */
struct xp_lock {
	enum xp_lock_kind kind;
	int fd, listener;
};

XP_RESULT xp_session_is_busy(unsigned int pid);
/** The file called @name in this user's directory for sessions. The caller frees it. */
char *xp_run_path(const char *name);
/** Open the file called @name there, to lock it or to ask who has. */
XP_RESULT xp_lock_open(const char *name, int *fd);
/** Another process that holds a lock on @fd's file, or 0. */
pid_t xp_lock_holder(int fd);

XP_RESULT xp_lock_take(struct xp_lock *lock);
void xp_lock_release(struct xp_lock *lock);
/** Give @status to one waiting client. */
void xp_lock_answer(const struct xp_lock *lock, const char *status);

/** *@pid is 0 if no session runs. */
XP_RESULT xp_lock_find_holder(enum xp_lock_kind kind, pid_t *pid);
/** Have the session write out what it holds, and get its status. Both waits are bounded. */
XP_RESULT xp_lock_ask_status(enum xp_lock_kind kind, pid_t pid, char **status);
/** End the user's session and wait for it, calling @meanwhile now and then. */
XP_RESULT xp_lock_stop_holder(pid_t pid, void (*meanwhile)(void));

// SPDX-License-Identifier: GPL-3.0-or-later
// Pausing `serve`. Each side takes its own lock and then looks at the other's, so that at least one
// of them sees the other.
#include "coordinator/session/pause.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PAUSE_FILE "pause"
#define PAUSE_PATH XP_RUN_DIRECTORY "/" PAUSE_FILE
#define REASON_BYTES 1024
#define STEP_MS 50
#define PAUSED_STEP_MS 250
#define SILENT_WAIT_MS 3000
#define SAVE_AFTER_MS 10000 // a second signal has it save without the names still to come
#define GIVE_UP_AFTER_MS 60000

static struct xp_error *sleep_for(struct xp_signals *signals, int ms)
{
	poll(&(struct pollfd){ .fd = signals->fd, .events = POLLIN }, 1, ms);
	xp_signals_read(signals);
	return xp_signals_interruption(signals);
}

static struct xp_error *end_serving(pid_t pid, struct xp_signals *signals)
{
	pid_t holder = pid;

	for (int ms = 0; holder == pid; ms += STEP_MS) {
		if (!ms || ms == SAVE_AFTER_MS) {
			kill(pid, SIGTERM);
			kill(pid, SIGCONT);
		}
		if (ms == SILENT_WAIT_MS)
			xp_say("waiting for `xenprof serve`, pid %d, to make way", pid);
		if (ms == GIVE_UP_AFTER_MS)
			return xp_error_remedy(
				xp_error_new(XP_ERR_BUSY,
			                     "the session of `xenprof serve`, pid %d, does not end",
			                     pid),
				"check that the history's disk answers, and try again");
		XP_TRY(sleep_for(signals, STEP_MS));
		XP_TRY(xp_lock_find_holder(XP_LOCK_SERVE, &holder));
	}
	return NULL;
}

struct xp_error *xp_pause_serve(const char *reason, struct xp_signals *signals, int *fd)
{
	char padded[REASON_BYTES] = "";
	pid_t pid;

	snprintf(padded, sizeof(padded), "%s", reason);
	if (geteuid())
		return xp_error_remedy(
			xp_error_new(XP_ERR_UNSUPPORTED, "only root can pause `xenprof serve`"),
			"run this as root");
	XP_TRY(xp_lock_open(PAUSE_FILE, fd));
	// With /run full there is a pause all the same, with no reason.
	(void)!pwrite(*fd, padded, sizeof(padded), 0);
	if (fcntl(*fd, F_SETLK, &(struct flock){ .l_type = F_RDLCK }))
		return xp_error_os("cannot lock " PAUSE_PATH);
	XP_TRY(xp_lock_find_holder(XP_LOCK_SERVE, &pid));
	return pid ? end_serving(pid, signals) : NULL;
}

char *xp_pause_reason(void)
{
	XP_AUTO_CLOSE int fd = open(PAUSE_PATH, O_RDONLY | O_CLOEXEC);
	char reason[REASON_BYTES] = "";

	if (fd < 0 || !xp_lock_holder(fd))
		return NULL;
	return xp_format("%s", read(fd, reason, sizeof(reason) - 1) > 0 ? reason : "it was paused");
}

struct xp_error *xp_pause_await_turn(struct xp_lock *lock, struct xp_signals *signals)
{
	for (;;) {
		XP_AUTO_FREE char *before = xp_pause_reason();

		if (!before) {
			// The session of a `serve` that was killed may still be ending.
			XP_AUTO(xp_error) error = xp_lock_take(lock);
			XP_AUTO_FREE char *after = xp_pause_reason();

			if (error ? error->code != XP_ERR_BUSY : !after)
				return XP_TAKE(error);
			xp_lock_release(lock);
		}
		XP_TRY(sleep_for(signals, PAUSED_STEP_MS));
	}
}

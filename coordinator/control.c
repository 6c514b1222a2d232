// SPDX-License-Identifier: GPL-3.0-or-later
// How other processes find the running session.
#include "coordinator/control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "coordinator/sampler.h"

#define LOCK_PATH XP_RUN_DIRECTORY "/lock"

static const struct sockaddr_un address = { AF_UNIX, XP_RUN_DIRECTORY "/status" };

static struct xp_error *open_lock(int *fd)
{
	(void)mkdir(XP_RUN_DIRECTORY, 0700);
	*fd = open(LOCK_PATH, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	return *fd < 0 ? xp_error_remedy(xp_error_os("cannot open " LOCK_PATH), "run this as root")
	               : NULL;
}

static pid_t holder(int fd)
{
	struct flock lock = { .l_type = F_WRLCK };

	return fcntl(fd, F_GETLK, &lock) || lock.l_type == F_UNLCK ? 0 : lock.l_pid;
}

struct xp_error *xp_claim_take(struct xp_claim *claim)
{
	XP_TRY(open_lock(&claim->lock));
	if (fcntl(claim->lock, F_SETLK, &(struct flock){ .l_type = F_WRLCK }))
		return xp_session_is_busy(holder(claim->lock));

	// An earlier session's fate must not be taken for this one's.
	unlink(XP_LOG_PATH);
	unlink(XP_UNFINISHED_PATH);
	unlink(address.sun_path);
	claim->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (claim->listener < 0 ||
	    bind(claim->listener, (const struct sockaddr *)&address, sizeof(address)) ||
	    listen(claim->listener, SOMAXCONN))
		return xp_error_os("cannot listen on %s", address.sun_path);
	return NULL;
}

void xp_claim_release(struct xp_claim *claim)
{
	xp_close(&claim->listener);
	xp_close(&claim->lock);
}

void xp_claim_answer(const struct xp_claim *claim, const char *status)
{
	XP_AUTO_CLOSE int client = accept4(claim->listener, NULL, NULL, SOCK_CLOEXEC);

	if (client >= 0)
		send(client, status, strlen(status), MSG_DONTWAIT | MSG_NOSIGNAL);
}

struct xp_error *xp_control_find(pid_t *pid)
{
	XP_AUTO_CLOSE int lock = -1;

	XP_TRY(open_lock(&lock));
	*pid = holder(lock);
	return NULL;
}

struct xp_error *xp_control_status(char **status)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	FILE *stream = fdopen(fd, "r");
	size_t room = 0;
	struct xp_error *error = NULL;

	errno = ECONNRESET;
	if (!stream || connect(fd, (const struct sockaddr *)&address, sizeof(address)) ||
	    getdelim(status, &room, '\0', stream) < 0)
		error = xp_error_remedy(xp_error_os("the session does not answer"),
		                        "it may be ending; try again");
	if (stream)
		fclose(stream);
	return error;
}

struct xp_error *xp_control_wait(void)
{
	XP_AUTO_CLOSE int lock = -1;

	XP_TRY(open_lock(&lock));
	if (fcntl(lock, F_SETLKW, &(struct flock){ .l_type = F_WRLCK }))
		return xp_error_os("cannot wait for the session");
	return NULL;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// How other processes find the running session.
#include "coordinator/session/lock.h"

#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "coordinator/proc_field.h"

#define STEP_MS 50
#define SILENT_WAIT_MS 2000
#define STATUS_WAIT_MS 8000
#define EXIT_WAIT_MS 30000
#define STOP_WAIT_MS 300000 // longer than a session waits for its agents, and then its workers

static const struct {
	const char *lock, *status;
} places[] = {
	[XP_LOCK_USER] = { .lock = "lock", .status = "status" },
	[XP_LOCK_SERVE] = { .lock = "serve.lock", .status = "serve.status" },
};

char *xp_run_path(const char *name)
{
	const char *runtime = getenv("XDG_RUNTIME_DIR");

	if (!geteuid())
		return xp_format(XP_RUN_DIRECTORY "/%s", name);
	// After `su`, it is still another user's.
	if (runtime && *runtime == '/' && !access(runtime, W_OK))
		return xp_format("%s/xenprof/%s", runtime, name);
	return xp_format("/tmp/xenprof-%u/%s", geteuid(), name);
}

static struct sockaddr_un status_address(enum xp_lock_kind kind)
{
	XP_AUTO_FREE char *path = xp_run_path(places[kind].status);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	g_strlcpy(address.sun_path, path, sizeof(address.sun_path));
	return address;
}

struct xp_error *xp_session_is_busy(unsigned int pid)
{
	return xp_error_remedy(
		xp_error_new(XP_ERR_BUSY, "a session is already running, as pid %u", pid),
		"wait for it, or end it with `xenprof stop`");
}

struct xp_error *xp_lock_open(const char *name, int *fd)
{
	XP_AUTO_FREE char *path = xp_run_path(name);
	g_autofree char *directory = g_path_get_dirname(path);
	struct stat status;

	(void)mkdir(directory, 0700);
	if (geteuid() && !lstat(directory, &status) && status.st_uid != geteuid())
		return xp_error_remedy(xp_error_new(XP_ERR_BUSY, "%s is another user's", directory),
		                       "set XDG_RUNTIME_DIR to a directory of your own");
	*fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	return *fd < 0 ? xp_error_remedy(xp_error_os("cannot open %s", path), "make %s writable",
	                                 directory)
	               : NULL;
}

pid_t xp_lock_holder(int fd)
{
	struct flock lock = { .l_type = F_WRLCK };

	return fcntl(fd, F_GETLK, &lock) || lock.l_type == F_UNLCK ? 0 : lock.l_pid;
}

/** A process that was killed keeps its lock until its memory is freed, which is slow in dom0. */
static bool was_killed(pid_t pid)
{
	XP_AUTO_FREE char *pending = xp_status_field(pid, "ShdPnd:\t");

	return strtoull(pending, NULL, 16) >> (SIGKILL - 1) & 1;
}

static struct xp_error *lock_file(int fd)
{
	const struct flock whole = { .l_type = F_WRLCK };

	for (int ms = 0; fcntl(fd, F_SETLK, &whole); ms += STEP_MS) {
		const pid_t holder = xp_lock_holder(fd);

		// It may have gone just now.
		if (ms >= EXIT_WAIT_MS || !was_killed(holder))
			return fcntl(fd, F_SETLK, &whole) ? xp_session_is_busy(holder) : NULL;
		poll(NULL, 0, STEP_MS);
	}
	return NULL;
}

struct xp_error *xp_lock_take(struct xp_lock *lock)
{
	const struct sockaddr_un address = status_address(lock->kind);
	XP_AUTO_FREE char *log = xp_run_path(XP_LOG_FILE);
	XP_AUTO_FREE char *mark = xp_run_path(XP_UNFINISHED_FILE);

	XP_TRY(xp_lock_open(places[lock->kind].lock, &lock->fd));
	XP_TRY(lock_file(lock->fd));

	// An earlier session's result must not be taken for this one's.
	if (lock->kind == XP_LOCK_USER) {
		unlink(log);
		unlink(mark);
	}
	unlink(address.sun_path);
	lock->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (lock->listener < 0 ||
	    bind(lock->listener, (const struct sockaddr *)&address, sizeof(address)) ||
	    listen(lock->listener, SOMAXCONN))
		return xp_error_os("cannot listen on %s", address.sun_path);
	return NULL;
}

void xp_lock_release(struct xp_lock *lock)
{
	xp_close(&lock->listener);
	xp_close(&lock->fd);
}

void xp_lock_answer(const struct xp_lock *lock, const char *status)
{
	XP_AUTO_CLOSE int client = accept4(lock->listener, NULL, NULL, SOCK_CLOEXEC);

	if (client >= 0)
		send(client, status, strlen(status), MSG_DONTWAIT | MSG_NOSIGNAL);
}

struct xp_error *xp_lock_find_holder(enum xp_lock_kind kind, pid_t *pid)
{
	XP_AUTO_CLOSE int lock = -1;

	XP_TRY(xp_lock_open(places[kind].lock, &lock));
	*pid = xp_lock_holder(lock);
	return NULL;
}

/** What to add to a message about @pid. */
static const char *state_of(pid_t pid)
{
	XP_AUTO_FREE char *state = xp_status_field(pid, "State:\t");

	return *state == 'T' ? ", which is stopped" : "";
}

static bool becomes_readable(int fd, int ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, ms) > 0;
}

struct xp_error *xp_lock_ask_status(enum xp_lock_kind kind, pid_t pid, char **status)
{
	const struct sockaddr_un address = status_address(kind);
	XP_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	g_autoptr(GString) text = g_string_new("");
	char piece[4096];
	ssize_t size;

	if (!connect(fd, (const struct sockaddr *)&address, sizeof(address))) {
		if (!becomes_readable(fd, SILENT_WAIT_MS))
			xp_say("waiting for the session, pid %d%s", pid, state_of(pid));
		while (becomes_readable(fd, STATUS_WAIT_MS) &&
		       (size = read(fd, piece, sizeof(piece))) > 0)
			g_string_append_len(text, piece, size);
	}
	if (text->len) {
		*status = xp_format("%s", text->str);
		return NULL;
	}
	const char *state = state_of(pid);

	return xp_error_remedy(
		xp_error_new(XP_ERR_BUSY, "no answer from the session, pid %d%s", pid, state),
		*state ? "continue it with `kill -CONT`, or end it with `xenprof stop`"
		       : "it may be starting or ending; try again");
}

struct xp_error *xp_lock_stop_holder(pid_t pid, void (*meanwhile)(void))
{
	// It gives up its lock before its last messages, but old kernels offer only that to wait
	// for.
	XP_AUTO_CLOSE int process = pidfd_open(pid, 0);
	XP_AUTO_CLOSE int lock = -1;

	XP_TRY(xp_lock_open(places[XP_LOCK_USER].lock, &lock));
	if (kill(pid, SIGTERM))
		return xp_error_os("cannot signal pid %d", pid);
	// A stopped process takes no signal until it is continued.
	kill(pid, SIGCONT);
	for (int ms = 0;
	     !becomes_readable(process, STEP_MS) && (process >= 0 || xp_lock_holder(lock) == pid);
	     ms += STEP_MS) {
		if (ms == SILENT_WAIT_MS)
			xp_say("waiting for the session, pid %d, to save its recording", pid);
		if (ms == STOP_WAIT_MS)
			return xp_error_remedy(xp_error_new(XP_ERR_BUSY,
			                                    "the session, pid %d, has not ended",
			                                    pid),
			                       "run `xenprof stop` again; after `kill -9` its "
			                       "recording reads up to its last whole chunk");
		meanwhile();
	}
	return NULL;
}

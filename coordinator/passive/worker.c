// SPDX-License-Identifier: GPL-3.0-or-later
// The worker's process: an image may come from a guest, so it is parsed with no privilege.
#include "coordinator/passive/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "coordinator/passive/worker_link.h"
#include "coordinator/passive/symbolize.h"
#include "lib/sandbox/sandbox.h"

#define MAX_MEMORY_BYTES (2048ULL * 1024 * 1024)
#define MAX_PARSING_SECONDS 120

enum {
	CHANNEL_FD = 3,
	IMAGE_FD
};

/** Keep the two descriptors, at their fixed numbers, and no others. */
static bool keep_only(int channel, int image)
{
	const int null = open("/dev/null", O_RDWR);

	channel = fcntl(channel, F_DUPFD, IMAGE_FD + 1);
	image = fcntl(image, F_DUPFD, IMAGE_FD + 1);
	for (int fd = 0; fd < CHANNEL_FD; fd++)
		if (dup2(null, fd) < 0)
			return false;
	if (dup2(channel, CHANNEL_FD) < 0 || dup2(image, IMAGE_FD) < 0)
		return false;
	closefrom(IMAGE_FD + 1);
	return true;
}

static void reset_signals(void)
{
	sigset_t none;

	// A terminal's signals reach us too, while the coordinator still wants its last answers.
	for (int number = 1; number < SIGRTMIN; number++)
		signal(number, number == SIGINT || number == SIGHUP || number == SIGTERM ? SIG_IGN
		                                                                         : SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static struct xp_error *drop_privileges(void)
{
#ifndef __SANITIZE_ADDRESS__ // which reserves terabytes
	// This fails only where the limit is lower already.
	setrlimit(RLIMIT_AS, &(struct rlimit){ MAX_MEMORY_BYTES, MAX_MEMORY_BYTES });
#endif
	return chdir("/") ? xp_error_os("cannot leave the directory") : xp_drop_privileges();
}

// A session may last for ever, so it is the parsing whose CPU time is limited.
static struct xp_symbolizer *load(const char *path, struct xp_wire *replies)
{
	struct xp_image *image = NULL;
	struct xp_error *error = drop_privileges();

	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = MAX_PARSING_SECONDS }, NULL);
	if (!error)
		error = xp_image_open_fd(IMAGE_FD, path, &image);
	struct xp_symbolizer *symbolizer = xp_symbolizer_new(image, error, replies);

	setitimer(ITIMER_PROF, &(struct itimerval){ 0 }, NULL);
	close(IMAGE_FD);
	return symbolizer;
}

static bool handle(void *symbolizer, const struct xp_message *message)
{
	return xp_symbolizer_handle(symbolizer, message);
}

int xp_worker_main(int argc, char **argv)
{
	struct xp_worker_link link = { .socket = CHANNEL_FD };

	if (argc != 3 || fcntl(IMAGE_FD, F_GETFD) < 0)
		return xp_error_report(
			xp_error_new(XP_ERR_USAGE, "only a session starts a worker"));
	prctl(PR_SET_NAME, "xenprof-resolve");
	xp_worker_link_greet(&link);
	XP_AUTO(xp_symbolizer) symbolizer = load(argv[2], &link.replies);

	xp_worker_link_run(&link, handle, symbolizer);
	return 0;
}

struct xp_error *xp_worker_spawn(const char *path, int *socket, pid_t *pid)
{
	XP_AUTO_CLOSE int image = -1;
	int ends[2];

	XP_TRY(xp_image_open_file(path, &image));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return xp_error_os("cannot make a socket for the worker of %s", path);
	XP_AUTO_CLOSE int theirs = ends[1];

	*pid = fcntl(ends[0], F_SETFL, O_NONBLOCK) ? -1 : fork();
	if (*pid < 0) {
		struct xp_error *error = xp_error_os("cannot start the worker of %s", path);

		close(ends[0]);
		return error;
	}
	if (!*pid) {
		reset_signals();
		// A new program, so that it has none of our memory: that holds other guests'
		// stacks.
		if (keep_only(theirs, image))
			execl("/proc/self/exe", program_invocation_name, XP_WORKER_COMMAND, path,
			      NULL);
		_exit(1);
	}
	*socket = ends[0];
	return NULL;
}

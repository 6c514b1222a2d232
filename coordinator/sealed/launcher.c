// SPDX-License-Identifier: GPL-3.0-or-later
// The process that sealed guests' workers are forked from. It never sees a guest's bytes.
#include "coordinator/sealed/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "coordinator/sealed/worker.h"
#include "lib/sandbox/privileges.h"
#include "lib/util/spawn.h"

#define NICENESS 5

static struct xp_error *start(struct xp_launcher *launcher)
{
	XP_AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return xp_error_os("cannot make a socket for the launcher of workers");
	struct xp_error *error = xp_spawn(
		(const char *[]){ "/proc/self/exe", XP_LAUNCHER_COMMAND, NULL },
		&(struct xp_spawn_helper){ .input = ends[1], .error = null }, &launcher->pid);

	close(ends[1]);
	launcher->socket = ends[0];
	if (error) {
		close(ends[0]);
		launcher->pid = 0;
	}
	return error;
}

void xp_launcher_end(struct xp_launcher *launcher)
{
	if (!launcher->pid)
		return;
	close(launcher->socket);
	kill(launcher->pid, SIGKILL);
	waitpid(launcher->pid, NULL, 0);
	launcher->pid = 0;
}

struct xp_error *xp_launcher_launch(struct xp_launcher *launcher,
                                    const struct xp_worker_orders *orders, int channel,
                                    int requests)
{
	const int fds[] = { channel, requests };

	if (launcher->pid && waitpid(launcher->pid, NULL, WNOHANG)) {
		close(launcher->socket);
		launcher->pid = 0;
	}
	if (!launcher->pid)
		XP_TRY(start(launcher));
	return xp_datagram_send(launcher->socket, orders, sizeof(*orders), fds, XP_COUNT(fds))
	               ? NULL
	               : xp_error_os("cannot ask for a worker");
}

/** Workers inherit all this. Each step fails only where dom0 allows less already. */
static void yield_to_dom0(void)
{
	XP_AUTO_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY);

	dprintf(score, "1000");
	setpriority(PRIO_PROCESS, 0, NICENESS);
	// A worker then lets the coordinator finish a batch, and is not woken for each part of it.
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
}

/** For ps, which would show the path that we were run by. */
static void set_title(const char *title)
{
	prctl(PR_SET_NAME, title);
	stpncpy(program_invocation_name, title, strlen(program_invocation_name));
}

int xp_launcher_main(void)
{
	struct xp_worker_orders orders;
	int fds[2];

	if (getsockopt(STDIN_FILENO, SOL_SOCKET, SO_TYPE, &(int){ 0 }, &(socklen_t){ sizeof(int) }))
		return xp_error_report(xp_error_new(XP_ERR_USAGE, "only a session starts workers"));
	set_title("xenprof-launch");
	closefrom(STDERR_FILENO + 1);
	// A service manager signals us all, while the coordinator still wants its last answers.
	signal(SIGTERM, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGPROF, SIG_DFL);
	yield_to_dom0();
	XP_AUTO(xp_error)
	failure = chdir("/") ? xp_error_os("cannot leave the directory") : xp_drop_privileges();

	while (xp_datagram_receive(STDIN_FILENO, &orders, sizeof(orders), fds, XP_COUNT(fds))) {
		// As the coordinator's child, a worker keeps its pid until that has seen it end.
		if (!syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0)) {
			close(STDIN_FILENO);
			set_title("xenprof-worker");
			xp_sealed_worker_run(&orders, fds[0], fds[1], failure);
			_exit(0);
		}
		xp_close(&fds[0]);
		xp_close(&fds[1]);
	}
	return 0;
}

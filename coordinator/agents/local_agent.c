// SPDX-License-Identifier: GPL-3.0-or-later
// Running xenprof-agent for dom0.
#include "coordinator/agents/local_agent.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/util/command.h"
#include "lib/util/spawn.h"

#define PROGRAM "xenprof-agent"
#define LAST_WORDS_MS 2000

const char *xp_local_agent_title(const struct xp_local_agent *agent)
{
	return agent->perf_option ? PROGRAM : "dom0's agent";
}

struct xp_error *xp_local_agent_start(struct xp_local_agent *agent, const char *vmlinux,
                                      int *socket)
{
	XP_AUTO_FREE char *path = xp_program_path(PROGRAM);
	XP_AUTO_FREE char *image = vmlinux ? xp_format("--vmlinux=%s", vmlinux) : NULL;
	int pair[2];

	if (!path)
		return xp_error_remedy(
			xp_error_new(XP_ERR_NOT_FOUND, PROGRAM " is not installed here"), "%s",
			agent->perf_option ? "install it beside xenprof: it names the samples"
					   : "install it in dom0 too: it names dom0's samples");
	agent->messages = memfd_create("agent messages", MFD_CLOEXEC);
	if (agent->messages < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return xp_error_os("cannot make a socket for %s", xp_local_agent_title(agent));
	XP_AUTO_CLOSE int theirs = pair[1];
	const char *const arguments[] = { path, "--fd=0", agent->perf_option ?: image,
		                          agent->perf_option ? image : NULL, NULL };
	struct xp_error *error = xp_spawn(
		arguments, &(struct xp_spawn_helper){ theirs, agent->messages }, &agent->pid);

	if (error) {
		xp_close(&agent->messages);
		xp_close(&pair[0]);
	}
	*socket = pair[0];
	return error;
}

struct xp_error *xp_local_agent_failure(struct xp_local_agent *agent)
{
	char said[2048] = "";
	siginfo_t exited = { 0 };

	// Its socket can close a moment before it has said why.
	for (int ms = 0; ms < LAST_WORDS_MS && !exited.si_pid; ms++) {
		usleep(1000);
		waitid(P_PID, agent->pid, &exited, WEXITED | WNOWAIT | WNOHANG);
	}
	// As when it needs an instruction or a system call that this host does not allow.
	if (exited.si_pid && exited.si_code != CLD_EXITED)
		return xp_error_new(XP_ERR_SYSTEM, "%s died as it started: %s",
		                    xp_local_agent_title(agent), strsignal(exited.si_status));
	if (pread(agent->messages, said, sizeof(said) - 1, 0) < 0)
		return xp_error_os("%s failed, and its reason cannot be read",
		                   xp_local_agent_title(agent));
	return xp_error_wrap(xp_error_from_output(PROGRAM, said), "cannot name %s samples",
	                     agent->perf_option ? "the" : "dom0's");
}

void xp_local_agent_continue(const struct xp_local_agent *agent)
{
	// It leads a process group, which holds whatever it has started.
	if (agent->pid)
		kill(-agent->pid, SIGCONT);
}

void xp_local_agent_end(struct xp_local_agent *agent)
{
	if (!agent->pid)
		return;
	kill(-agent->pid, SIGKILL);
	waitpid(agent->pid, NULL, 0);
	xp_close(&agent->messages);
	agent->pid = 0;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// xenprof-agent: names the samples of the domain that it runs in.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>

#include "domu-agent/session/own_recording.h"
#include "domu-agent/system/driver.h"
#include "domu-agent/transport/offer.h"
#include "lib/util/command.h"
#include "lib/util/hypervisor.h"

static char *output, *vmlinux, *perf;
static int socket_fd = -1, wants_version;

static const struct poptOption options[] = {
	{ "output", 'o', POPT_ARG_STRING, &output, 0, "keep a recording of this domain", "FILE" },
	{ "vmlinux", 0, POPT_ARG_STRING, &vmlinux, 0,
	  "the running kernel's image, for stacks when it is locked down", "FILE" },
	{ "fd", 0, POPT_ARG_INT, &socket_fd, 0, "serve one session on this socket, as in dom0",
	  "N" },
	{ "perf", 0, POPT_ARG_STRING | POPT_ARGFLAG_DOC_HIDDEN, &perf, 0, NULL, NULL },
	{ "version", 0, POPT_ARG_NONE, &wants_version, 0, "print the version", NULL },
	POPT_TABLEEND
};

static int catch_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

static struct xp_error *run(const char *const *operands)
{
	XP_AUTO(xp_live_kernel) kernel = NULL;

	(void)operands;
	if (wants_version) {
		puts("xenprof-agent " XP_VERSION);
		return NULL;
	}
	if (socket_fd >= 0 && fcntl(socket_fd, F_SETFD, FD_CLOEXEC))
		return xp_error_remedy(xp_error_os("cannot use descriptor %d", socket_fd),
		                       "leave out --fd, which is for `xenprof record`");
	if (output)
		XP_TRY(xp_own_recording_check(output));
	kernel = xp_live_kernel_new();
	if (!perf)
		xp_driver_load();
	// Each CPU and each open binary takes a few.
	xp_allow_many_files();

	XP_AUTO_CLOSE int signals = catch_signals();
	struct xp_agent agent = { .kernel = kernel, .output = output, .vmlinux = vmlinux };

	if (perf && socket_fd >= 0)
		agent.sampler = strcmp(perf, "fed") ? XP_BY_PERF : XP_BY_PERF_FED;
	// This ignores signals: Ctrl-C reaches the coordinator too, which still has questions.
	if (socket_fd >= 0)
		return xp_agent_serve(&agent, socket_fd);
	if (!XP_HAS_XEN)
		return xp_error_remedy(
			xp_error_new(
				XP_ERR_UNSUPPORTED,
				"this build has none of Xen's libraries, and cannot serve dom0"),
			"profile this machine by itself, with `xenprof record`");
	XP_TRY(xp_agent_check_image(&agent));
	return xp_agent_offer(&agent, signals);
}

int main(int argc, const char **argv)
{
	static const struct xp_command command = {
		.name = "xenprof-agent",
		.summary = "Name this Xen domain's samples for `xenprof record` in dom0.",
		.options = options,
		.run = run,
	};

	return xp_error_report(xp_command_run(&command, command.name, argc, argv));
}

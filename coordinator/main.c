// SPDX-License-Identifier: GPL-3.0-or-later
// The coordinator: the subcommands of xenprof that run sessions. One build has no need of Xen.
#include <errno.h>
#include <string.h>

#include "coordinator/commands/check.h"
#include "coordinator/commands/detached.h"
#include "coordinator/commands/local_check.h"
#include "coordinator/commands/sampler_command.h"
#include "coordinator/commands/serving.h"
#include "coordinator/passive/worker.h"
#include "coordinator/perf/events_command.h"
#include "coordinator/sealed/launcher.h"
#include "coordinator/session/session.h"
#include "coordinator/stat/command.h"
#include "lib/util/hypervisor.h"

static struct xp_error *run_record(const char *const *operands)
{
	struct xp_options options;

	XP_TRY(xp_options_finish(operands, &options));
	return xp_session_run(&options, NULL);
}

static const struct xp_command record_command = {
	.name = "record",
	.summary = "profile a command, a process or the whole machine; in dom0, the whole Xen host",
	.operands = "[-- COMMAND...]",
	.options = xp_session_options,
	.max_operands = -1,
	.has_command_line = true,
	.run = run_record,
};

static const struct xp_command *const commands[] = {
	&record_command,         &xp_start_command,  &xp_stop_command,
	&xp_status_command,      &xp_events_command,
#ifdef XP_WITHOUT_XEN
	&xp_local_check_command,
#else
	&xp_check_command,         &xp_sampler_command,     &xp_stat_command,
	&xp_serve_session_command, &xp_serve_pause_command,
#endif
};

int main(int argc, char **argv)
{
	static char name[] = "xenprof";

	program_invocation_short_name = name;
	if (XP_HAS_XEN && argc > 1 && !strcmp(argv[1], XP_WORKER_COMMAND))
		return xp_worker_main(argc, argv);
	if (XP_HAS_XEN && argc > 1 && !strcmp(argv[1], XP_LAUNCHER_COMMAND))
		return xp_launcher_main();
	for (size_t i = 0; argc > 1 && i < XP_COUNT(commands); i++) {
		if (strcmp(argv[1], commands[i]->name))
			continue;
		XP_AUTO_FREE char *title = xp_format("xenprof %s", commands[i]->name);

		return xp_error_report(
			xp_command_run(commands[i], title, argc - 1, (const char **)argv + 1));
	}
	return xp_error_report(xp_error_remedy(
		xp_error_new(XP_ERR_USAGE, "this program runs only on behalf of xenprof"),
		"see `xenprof --help`"));
}

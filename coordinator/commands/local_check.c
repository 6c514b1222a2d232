// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof check` outside dom0: what perf lets this user profile, and the remedy for what it does
// not.
#include "coordinator/commands/local_check.h"

#include <glib.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "coordinator/commands/verdicts.h"
#include "coordinator/perf/plan.h"
#include "coordinator/perf/refusal.h"
#include "lib/util/hypervisor.h"

static void check_machine(void)
{
	XP_AUTO_FREE char *series = xp_xen_series();
	XP_AUTO_FREE char *found = xp_program_path("xenprof-agent");
	g_autofree char *agent = found ? g_canonicalize_filename(found, NULL) : NULL;
	struct utsname system;

	uname(&system);
	xp_check_judge("Linux", NULL, "%s on %d CPU%s (%s)", system.release, get_nprocs(),
	               get_nprocs() == 1 ? "" : "s", system.machine);
	if (series)
		xp_check_judge(
			"Xen",
			xp_check_lack(
				false,
				"this is a guest: its time in Xen is shown at its own hypercalls",
				"to see Xen too, run xenprof-agent here, and record in dom0"),
			"%s", "");
	xp_check_judge("agent",
	               xp_check_lack(agent, "xenprof-agent is not installed",
	                             "install it beside xenprof: it names the samples"),
	               "%s", agent ?: "");
}

static struct xp_error *run_check(const char *const *operands)
{
	(void)operands;
	check_machine();
	if (!xp_check_judge("own commands", xp_perf_check_own_processes(),
	                    "`xenprof record -- COMMAND`, and --pid"))
		return NULL;
	xp_check_judge("whole machine", xp_perf_check_all_processes(), "`xenprof record`");
	if (xp_check_judge("kernel", xp_perf_sees_kernel() ? NULL : xp_perf_kernel_refusal(),
	                   "its functions and their callers"))
		xp_check_judge("kernel's symbols", xp_perf_check_kallsyms(), "/proc/kallsyms");
	xp_check_judge("timer", NULL, "everything but code with interrupts off");
	const uint64_t cycles = xp_perf_cycles_per_second();

	xp_check_judge("counters",
	               xp_check_lack(cycles,
	                             "there are no hardware counters, so samples are by the timer",
	                             "in a virtual machine, ask its host for a virtual PMU"),
	               "cycles, at %.1f GHz", cycles / 1e9);
	return NULL;
}

const struct xp_command xp_local_check_command = {
	.name = "check",
	.summary = "say what this machine can do, and the remedy for what it cannot",
	.run = run_check,
};

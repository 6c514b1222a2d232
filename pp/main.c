// SPDX-License-Identifier: GPL-3.0-or-later
// The xenprof command: the table of its subcommands.
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <string.h>
#include <unistd.h>

#include "pp/annotate/annotate.h"
#include "pp/cli/confine.h"
#include "pp/cli/output.h"
#include "pp/delegate.h"
#include "pp/diff/diff.h"
#include "pp/export/export.h"
#include "pp/import/import.h"
#include "pp/oprofile/opannotate.h"
#include "pp/oprofile/oparchive.h"
#include "pp/oprofile/opgprof.h"
#include "pp/oprofile/opreport.h"
#include "pp/oprofile_control/opcontrol.h"
#include "pp/oprofile_control/operf.h"
#include "pp/report/report.h"
#include "pp/serve/serve.h"
#include "pp/top/top.h"

/** A coordinator runs these, as this program links none of Xen's libraries. */
static const struct delegated {
	const char *name, *summary;
	bool is_for_dom0;
	bool takes_any_series; // of coordinator, as it does not talk to Xen
} delegated[] = {
	{ .name = "check",
	  .summary = "say what this machine can do, and the remedy for what it cannot",
	  .takes_any_series = true },
	{ .name = "record",
	  .summary = "profile a command, a process or the whole machine into a file" },
	{ .name = "start", .summary = "begin recording in the background" },
	{ .name = "stop", .summary = "end the running session" },
	{ .name = "status", .summary = "describe the running session" },
	{ .name = "top", .summary = "watch the machine live" },
	{ .name = "events",
	  .summary = "list the events that can be counted",
	  .takes_any_series = true },
	{ .name = "stat",
	  .summary = "count each domain's hypercalls, exits and hardware events",
	  .is_for_dom0 = true },
	{ .name = "serve",
	  .summary = "sample all the time: a history, metrics and pushed profiles",
	  .is_for_dom0 = true },
	{ .name = "sampler",
	  .summary = "build, install, load or unload the sampler as a live patch",
	  .is_for_dom0 = true,
	  .takes_any_series = true },
};

struct subcommand {
	const struct xp_command *command;
	unsigned int access;   // enum xp_access
	bool keeps_privileges; // it parses no recording or image, or has a sandbox of its own
};

static const struct subcommand commands[] = {
	{ .command = &xp_report_command },
	{ .command = &xp_annotate_command, .access = XP_READS_SOURCES },
	{ .command = &xp_diff_command },
	{ .command = &xp_export_command },
	{ .command = &xp_import_command, .keeps_privileges = true },
};

/** The program is also these, under links with their names. */
static const struct subcommand oprofile_commands[] = {
	{ .command = &xp_opreport_command, .access = XP_READS_SESSIONS },
	{ .command = &xp_opannotate_command, .access = XP_READS_SESSIONS | XP_READS_SOURCES },
	{ .command = &xp_oparchive_command, .access = XP_READS_SESSIONS },
	{ .command = &xp_opgprof_command, .access = XP_READS_SESSIONS | XP_WRITES_GMON },
	{ .command = &xp_operf_command, .keeps_privileges = true },
	{ .command = &xp_opcontrol_command, .keeps_privileges = true },
	{ .command = &xp_ophelp_command, .keeps_privileges = true },
};

static void print_delegated(const char *title, bool is_for_dom0)
{
	puts(title);
	for (size_t i = 0; i < XP_COUNT(delegated); i++)
		if (delegated[i].is_for_dom0 == is_for_dom0)
			printf("  %-10s%s\n", delegated[i].name, delegated[i].summary);
}

static void print_help(void)
{
	puts("Usage: xenprof COMMAND [OPTION...]\nA system-wide profiler for Xen, and for any "
	     "Linux.");
	print_delegated("\nOn any Linux; in dom0, for Xen and all its guests:", false);
	print_delegated("\nIn dom0:", true);
	puts("\nAnywhere, on a recording (" XP_DEFAULT_RECORDING " by default):");
	for (size_t i = 0; i < XP_COUNT(commands); i++)
		printf("  %-10s%s\n", commands[i].command->name, commands[i].command->summary);
	puts("\n`xenprof COMMAND --help` lists a command's options.");
}

static struct xp_error *run(const struct subcommand *row, const char *title, int argc,
                            const char **argv)
{
	// A closed pipe should end us quietly, even if our parent ignores the signal.
	signal(SIGPIPE, SIG_DFL);
	xp_prefer_huge_pages();
	if (row->keeps_privileges)
		return xp_command_run(row->command, title, argc, argv);
	// Each image in use stays open.
	xp_allow_many_files();
	return xp_command_run_confined(row->command, row->access, title, argc, argv);
}

static struct xp_error *dispatch(int argc, const char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "help")) {
		argv[1] = argv[2];
		argv[2] = "--help";
	}
	const char *name = argc > 1 ? argv[1] : "";
	XP_AUTO_FREE char *title = xp_format("xenprof %s", name);

	for (size_t i = 0; i < XP_COUNT(oprofile_commands); i++)
		if (!strcmp(program_invocation_short_name, oprofile_commands[i].command->name))
			return run(&oprofile_commands[i], program_invocation_short_name, argc,
			           argv);
	if (!strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
		print_help();
		return NULL;
	}
	if (!strcmp(name, "--version")) {
		puts("xenprof " XP_VERSION);
		return NULL;
	}
	// These run the coordinator themselves.
	if (!strcmp(name, "serve"))
		return xp_command_run(&xp_serve_command, title, argc - 1, argv + 1);
	if (!strcmp(name, "top"))
		return xp_top(argc - 1, argv + 1);
	for (size_t i = 0; i < XP_COUNT(delegated); i++)
		if (!strcmp(name, delegated[i].name))
			return xp_delegate(argv, delegated[i].takes_any_series);
	for (size_t i = 0; i < XP_COUNT(commands); i++)
		if (!strcmp(name, commands[i].command->name))
			return run(&commands[i], title, argc - 1, argv + 1);
	if (argc < 2)
		print_help();
	return xp_error_remedy(argc < 2 ? xp_error_new(XP_ERR_USAGE, "no command was given")
	                                : xp_error_new(XP_ERR_USAGE, "unknown command '%s'", name),
	                       "choose one from `xenprof --help`");
}

int main(int argc, const char **argv)
{
	// Only this thread prints.
	__fsetlocking(stdout, FSETLOCKING_BYCALLER);
	struct xp_error *error = dispatch(argc, argv);

	if (!error && (fflush(stdout) || ferror(stdout)))
		error = xp_output_failure();
	return xp_error_report(error);
}

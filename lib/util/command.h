// SPDX-License-Identifier: GPL-3.0-or-later
// Subcommands as table rows, which drive both dispatch and --help.
#pragma once

#include <popt.h>

#include "lib/util/error.h"
#include "lib/util/version.h"

#define XP_DEFAULT_RECORDING "xenprof.data"

struct xp_command {
	const char *name;
	const char *summary;
	const char *operands; // for the usage line
	const struct poptOption *options;
	int min_operands, max_operands; // a maximum of -1 is no limit
	bool has_command_line;          // options after its first operand are that command's
	/** @operands ends in NULL. */
	struct xp_error *(*run)(const char *const *operands);
};

/**
 * Parse the arguments after argv[0] for @command, which is typed as @title, and run it. A repeated
 * option adds up if its value is described as LIST or X,... Any other may not have two values.
 */
XP_RESULT xp_command_run(const struct xp_command *command, const char *title, int argc,
                         const char **argv);

XP_RESULT xp_check_range(const char *option, double value, double low, double high);

/** The path of another of our programs, in the build tree or as installed, or NULL. */
char *xp_program_path(const char *name);

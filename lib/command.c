// SPDX-License-Identifier: GPL-3.0-or-later
// Running a subcommand from its table row.
#include "lib/command.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

static struct xp_error *parse_and_run(const struct xp_command *command, const char *title,
                                      poptContext context)
{
	static const char *const no_operands[] = { NULL };
	const int status = poptGetNextOpt(context);
	const char *const *operands = poptGetArgs(context) ?: no_operands;
	struct xp_error *error = NULL;
	int count = 0;

	while (operands[count])
		count++;
	if (status < -1)
		error = xp_error_new(XP_ERR_USAGE, "%s: %s", poptBadOption(context, 0),
		                     poptStrerror(status));
	else if (count < command->min_operands)
		error = xp_error_new(XP_ERR_USAGE, "%s needs %s", command->name, command->operands);
	else if (command->max_operands >= 0 && count > command->max_operands)
		error = xp_error_new(XP_ERR_USAGE, "unexpected argument '%s'",
		                     operands[command->max_operands]);
	if (error)
		return xp_error_remedy(error, "see `%s --help`", title);
	return command->run(operands);
}

struct xp_error *xp_command_run(const struct xp_command *command, const char *title, int argc,
                                const char **argv)
{
	static const struct poptOption no_options[] = { POPT_TABLEEND };
	const struct poptOption options[] = { { NULL, '\0', POPT_ARG_INCLUDE_TABLE,
		                                (void *)(command->options ?: no_options), 0, NULL,
		                                NULL },
		                              POPT_AUTOHELP POPT_TABLEEND };
	XP_AUTO_FREE char *usage =
		xp_format("[OPTION...] %s\n%s", command->operands ?: "", command->summary);

	argv[0] = title;
	poptContext context = poptGetContext(NULL, argc, argv, options, POPT_CONTEXT_NO_EXEC);

	poptSetOtherOptionHelp(context, usage);
	struct xp_error *error = parse_and_run(command, title, context);

	poptFreeContext(context);
	return error;
}

struct xp_error *xp_check_not_stdout(const char *path, const char *what)
{
	if (strcmp(path, "-"))
		return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s cannot go to standard output", what),
	                       "give -o a name; ./- is one that is called -");
}

char *xp_program_path(const char *name)
{
	static const char *const places[] = { ".", "../libexec/xenprof", "../../bin" };
	XP_AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	const char *directory = self ? dirname(self) : NULL;

	for (size_t i = 0; directory && i < XP_COUNT(places); i++) {
		XP_AUTO_FREE char *path = xp_format("%s/%s/%s", directory, places[i], name);

		if (!access(path, X_OK))
			return XP_TAKE(path);
	}
	return NULL;
}

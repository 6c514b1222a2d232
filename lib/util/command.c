// SPDX-License-Identifier: GPL-3.0-or-later
// Running a subcommand from its table row.
#include "lib/util/command.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

struct given {
	const struct poptOption *option;
	char *text; // so far, or NULL
};

/** popt keeps the last value of a repeated option. So it is made to stop after each one. */
struct parser {
	XP_ARRAY(struct poptOption *) tables; // copies, whose `val`s count from 1 in `given`
	XP_ARRAY(struct given) given;
};

static void clear_parser(struct parser *parser)
{
	for (size_t i = 0; i < parser->tables.count; i++)
		free(parser->tables.items[i]);
	for (size_t i = 0; i < parser->given.count; i++)
		free(parser->given.items[i].text);
	free(parser->tables.items);
	free(parser->given.items);
}

/** Options that are other spellings of one variable share a number. */
static int number_option(struct parser *parser, const struct poptOption *option)
{
	for (size_t i = 0; i < parser->given.count; i++)
		if (parser->given.items[i].option->arg == option->arg)
			return i + 1;
	XP_PUSH(&parser->given, (struct given){ .option = option });
	return parser->given.count;
}

// NOLINTNEXTLINE(misc-no-recursion): tables include tables
static struct poptOption *copy_table(struct parser *parser, const struct poptOption *table)
{
	size_t count = 0;

	while (table && (table[count].longName || table[count].shortName || table[count].arg))
		count++;
	struct poptOption *copy = xp_alloc(count + 1, sizeof(*copy));

	XP_PUSH(&parser->tables, copy);
	for (size_t i = 0; i < count; i++) {
		const unsigned int type = table[i].argInfo & POPT_ARG_MASK;

		copy[i] = table[i];
		if (type == POPT_ARG_INCLUDE_TABLE)
			copy[i].arg = copy_table(parser, table[i].arg);
		else if (type != POPT_ARG_NONE && type != POPT_ARG_VAL && type != POPT_ARG_ARGV)
			copy[i].val = number_option(parser, &table[i]);
	}
	return copy;
}

static bool takes_list(const struct poptOption *option)
{
	const char *value = option->argDescrip ?: "";

	return (option->argInfo & POPT_ARG_MASK) == POPT_ARG_STRING &&
	       (!strcmp(value, "LIST") || strstr(value, ",..."));
}

static struct xp_error *take_value(struct given *given, poptContext context)
{
	const struct poptOption *option = given->option;
	XP_AUTO_FREE char *text = poptGetOptArg(context);
	XP_AUTO_FREE char *earlier = XP_TAKE(given->text);

	if (earlier && takes_list(option)) {
		given->text = xp_format("%s,%s", earlier, text);
		free(*(char **)option->arg);
		*(char **)option->arg = xp_format("%s", given->text);
		return NULL;
	}
	if (earlier && strcmp(earlier, text))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE,
		                                    "--%s is given as both '%s' and '%s'",
		                                    option->longName, earlier, text),
		                       "give it once: it takes one value");
	given->text = XP_TAKE(text);
	return NULL;
}

static struct xp_error *parse_and_run(const struct xp_command *command, const char *title,
                                      struct parser *parser, poptContext context)
{
	static const char *const no_operands[] = { NULL };
	int status;

	while ((status = poptGetNextOpt(context)) > 0)
		XP_TRY(take_value(&parser->given.items[status - 1], context));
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
	__attribute__((cleanup(clear_parser))) struct parser parser = { 0 };
	const struct poptOption options[] = { { NULL, '\0', POPT_ARG_INCLUDE_TABLE,
		                                copy_table(&parser, command->options), 0, NULL,
		                                NULL },
		                              POPT_AUTOHELP POPT_TABLEEND };
	XP_AUTO_FREE char *usage =
		xp_format("[OPTION...] %s\n%s", command->operands ?: "", command->summary);

	argv[0] = title;
	poptContext context = poptGetContext(
		NULL, argc, argv, options,
		POPT_CONTEXT_NO_EXEC |
			(command->has_command_line ? POPT_CONTEXT_POSIXMEHARDER : 0));

	poptSetOtherOptionHelp(context, usage);
	struct xp_error *error = parse_and_run(command, title, &parser, context);

	poptFreeContext(context);
	return error;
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

struct xp_error *xp_check_range(const char *option, double value, double low, double high)
{
	if (value >= low && value <= high)
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_USAGE, "%s of %.10g is out of range", option, value),
		"give from %.10g to %.10g", low, high);
}

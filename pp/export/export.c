// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof export`.
#include "pp/export/export.h"

#include <fnmatch.h>
#include <unistd.h>

#include "lib/export/folded.h"
#include "lib/export/perf_script.h"
#include "lib/export/perfetto/perfetto.h"
#include "lib/export/pprof.h"
#include "lib/export/speedscope.h"
#include "lib/findings/findings.h"
#include "lib/util/words.h"
#include "pp/cli/inputs.h"
#include "pp/cli/output.h"
#include "pp/cli/selection_options.h"
#include "pp/cli/state_options.h"
#include "pp/cli/warnings.h"
#include "pp/html/html.h"

static const struct xp_export_format *const formats[] = {
	&xp_html_format,       &xp_folded_format,      &xp_pprof_format,
	&xp_speedscope_format, &xp_perf_script_format, &xp_perfetto_format,
};

/** What a file's name says of its format. The first pattern that matches counts. */
static const struct {
	const char *pattern, *format;
} names[] = {
	{ "*.htm?(l)", "html" },
	{ "*.@(folded|collapsed)?(.txt)", "folded" },
	{ "*.@(pprof|pb|prof)?(.gz)", "pprof" },
	{ "*.speedscope?(.json)", "speedscope" },
	{ "*.@(perf|perf-script)?(.txt)", "perf-script" },
	{ "*.@(pftrace|perfetto-trace|perfetto)", "perfetto" },
};

static struct xp_choices format_names;

/** Before main(), as --help shows the list. */
static __attribute__((constructor)) void list_formats(void)
{
	for (size_t i = 0; i < XP_COUNT(formats); i++)
		xp_choices_add(&format_names, formats[i]->name, XP_COUNT(formats));
}

static struct {
	char *format, *output, *unit;
	int waiting;
} options;

static const struct poptOption export_options[] = {
	{ "format", 'f', POPT_ARG_STRING, &options.format, 0, format_names.text, "FORMAT" },
	{ "output", 'o', POPT_ARG_STRING, &options.output, 0,
	  "write here, not to stdout; without --format, its name tells that", "FILE" },
	{ "unit", '\0', POPT_ARG_STRING, &options.unit, 0,
	  "for folded and speedscope: samples (the default), or time in microseconds", "UNIT" },
	{ "waiting", '\0', POPT_ARG_NONE, &options.waiting, 0,
	  "not CPU time, but vCPUs' waits for a CPU, by where they lost it", NULL },
	XP_STATE_OPTIONS,
	XP_SELECTION_OPTIONS,
	POPT_TABLEEND
};

static const struct xp_export_format *format_named(const char *name)
{
	for (size_t i = 0; name && i < XP_COUNT(formats); i++)
		if (!g_ascii_strcasecmp(name, formats[i]->name))
			return formats[i];
	return NULL;
}

static const char *format_of_file(const char *path)
{
	for (size_t i = 0; path && i < XP_COUNT(names); i++)
		if (!fnmatch(names[i].pattern, path, FNM_EXTMATCH | FNM_CASEFOLD))
			return names[i].format;
	return NULL;
}

static struct xp_error *unknown_format(const char *name)
{
	if (!name)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "export needs a format"),
		                       "give --format as %s; or give -o a name such as a.html, "
		                       "a.folded, a.pprof or a.speedscope.json",
		                       format_names.text);
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "unknown format '%s'", name), "choose %s",
	                       format_names.text);
}

static struct xp_error *check_options(const struct xp_export_format *format, bool is_in_time)
{
	if (options.unit && (!format->has_unit || (!is_in_time && strcmp(options.unit, "samples"))))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s has no unit '%s'",
		                                    format->name, options.unit),
		                       "folded and speedscope take --unit=samples or --unit=time");
	if (format->is_for_files && !strcmp(options.output ?: "-", "-") && isatty(STDOUT_FILENO))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "%s is not for a terminal", format->name),
			"give a file with -o");
	return NULL;
}

static struct xp_error *run_export(const char *const *operands)
{
	bool is_in_time = options.unit && !strcmp(options.unit, "time");
	const struct xp_export_format *format =
		format_named(options.format ?: format_of_file(options.output));
	XP_AUTO(xp_export) export = NULL;
	XP_AUTO(xp_output) output = NULL;
	struct xp_selection selection;
	const char *path;

	if (!format)
		return unknown_format(options.format);
	XP_TRY(check_options(format, is_in_time));
	XP_TRY(xp_given_inputs(operands, XP_USUAL_HISTORY_NS, &selection, &path));
	XP_TRY(xp_check_distinct_from_inputs(&selection, path, options.output));
	selection.states = xp_given_states() | (options.waiting ? XP_SHOW_WAITING : 0);
	if (selection.states && format->needs & XP_NEED_SCHEDULE)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE,
		                     "%s has each wait already, and takes only CPU samples",
		                     format->name),
			"choose another format for stacks off the CPU");
	// Samples off the CPU differ widely in weight.
	is_in_time |= selection.states && !options.unit && format->has_unit;
	XP_TRY(xp_export_load(format, &selection, path, is_in_time, &export));
	xp_warn_if_incomplete(export->profile);
	if (export->profile->recording->session.nr_events > 1)
		xp_say("exporting %s; --event chooses", export->events);
	XP_TRY(xp_check_distinct_from_images(export->profile->images, options.output));
	g_autofree char *source = xp_given_arguments(operands);
	const struct xp_findings findings =
		format == &xp_html_format && !selection.states
			? xp_findings_of(export->profile, &selection, source)
			: (struct xp_findings){ 0 };

	export->findings = &findings;
	XP_TRY(xp_output_open(options.output, path, &output));
	XP_TRY(xp_export_write(export, stdout));
	return xp_output_finish(output);
}

const struct xp_command xp_export_command = {
	.name = "export",
	.summary = "write a flame graph page, or a file for another tool",
	.operands = XP_INPUT_OPERANDS,
	.options = export_options,
	.max_operands = -1,
	.run = run_export,
};

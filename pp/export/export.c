// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof export`.
#include <unistd.h>

#include "pp/commands.h"
#include "pp/export/formats.h"
#include "pp/output.h"
#include "pp/selection.h"
#include "pp/summary.h"

#define FORMAT_NAMES "html, folded, pprof, speedscope or perf-script"

static struct {
	char *format, *output, *unit;
} options;

static const struct poptOption export_options[] = {
	{ "format", 'f', POPT_ARG_STRING, &options.format, 0, FORMAT_NAMES, "FORMAT" },
	{ "output", 'o', POPT_ARG_STRING, &options.output, 0, "write here, not to stdout", "FILE" },
	{ "unit", '\0', POPT_ARG_STRING, &options.unit, 0,
	  "for folded and speedscope: samples (the default), or time in microseconds", "UNIT" },
	XP_SELECTION_OPTIONS,
	POPT_TABLEEND
};

static const struct format {
	const char *name;
	struct xp_error *(*write)(const struct xp_export *export);
	bool has_unit, is_for_files, replays;
	const char *finest_key;
} formats[] = {
	{ "html", xp_export_html, .is_for_files = true, .replays = true, .finest_key = "symbol" },
	{ "folded", xp_export_folded, .has_unit = true, .finest_key = "symbol" },
	{ "pprof", xp_export_pprof, .is_for_files = true, .finest_key = "vcpu" },
	{ "speedscope", xp_export_speedscope, .has_unit = true, .is_for_files = true,
	  .finest_key = "symbol" },
	{ "perf-script", xp_export_perf_script, .replays = true, .finest_key = "tid" },
};

static struct xp_error *check_options(const struct format *format, bool is_in_time)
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
	const bool is_in_time = options.unit && !strcmp(options.unit, "time");
	const struct format *format = NULL;
	XP_AUTO(xp_profile) profile = NULL;
	XP_AUTO(xp_output) output = NULL;

	for (size_t i = 0; options.format && i < XP_COUNT(formats); i++)
		if (!g_ascii_strcasecmp(options.format, formats[i].name))
			format = &formats[i];
	if (!options.format)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "export needs a format"),
		                       "give --format as " FORMAT_NAMES);
	if (!format)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "unknown format '%s'", options.format),
			"choose " FORMAT_NAMES);
	XP_TRY(check_options(format, is_in_time));
	xp_selected.will_replay = format->replays;
	XP_TRY(xp_selection_load(&xp_selected, operands[0],
	                         &(struct xp_keys){ { xp_key_named(format->finest_key) }, 1 },
	                         &profile));
	if (is_in_time && !xp_is_timed(profile, profile->event))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "%s is no measure of time",
		                     profile->recording->session.events[profile->event].name),
			"leave out --unit");
	xp_summary_warn(profile);
	XP_TRY(xp_images_check_distinct(profile->images, options.output));
	XP_TRY(xp_output_open(options.output, profile->path, &output));
	XP_TRY(format->write(&(struct xp_export){ profile, stdout, is_in_time }));
	return xp_output_finish(output);
}

const struct xp_command xp_export_command = {
	"export",   "write a flame graph page, or a file for another tool",
	"[FILE]",   export_options,
	0,          1,
	run_export,
};

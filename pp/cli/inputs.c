// SPDX-License-Identifier: GPL-3.0-or-later
// Which recordings a command reads.
#include "pp/cli/inputs.h"

#include <errno.h>
#include <glib.h>

#include "lib/history/files.h"
#include "lib/profile/merge/inputs.h"
#include "lib/profile/time/clock_text.h"
#include "lib/sandbox/fs.h"
#include "lib/util/command.h"
#include "pp/cli/output.h"
#include "pp/cli/selection_options.h"

/** One that is closed to us counts, so that the user hears of it. */
static bool has_history(void)
{
	size_t size;
	XP_AUTO_FREE char *names = xp_fs_list(XP_HISTORY_DIRECTORY, &size);

	if (!names)
		return errno == EACCES;
	for (const char *name = names; name < names + size; name += strlen(name) + 1)
		if (xp_is_input_name(name))
			return true;
	return false;
}

struct xp_error *xp_given_inputs(const char *const *operands, uint64_t history_ns,
                                 struct xp_selection *selection, const char **path)
{
	XP_TRY(xp_given_selection(selection));
	*path = operands[0] ?: XP_DEFAULT_RECORDING;
	selection->more_paths = operands[0] ? operands + 1 : NULL;
	if (operands[0] || !has_history())
		return NULL;
	if (!xp_fs_lstat(XP_DEFAULT_RECORDING, &(struct stat){ 0 })) {
		xp_say("reading ./" XP_DEFAULT_RECORDING
		       "; for serve's history, name " XP_HISTORY_DIRECTORY);
		return NULL;
	}
	XP_AUTO_FREE char *length = xp_duration_text(history_ns);

	*path = XP_HISTORY_DIRECTORY;
	if (selection->period.kind) {
		xp_say("reading serve's history, in " XP_HISTORY_DIRECTORY);
		return NULL;
	}
	selection->period = xp_period_last(history_ns);
	xp_say("reading the last %s of serve's history; --last or --time chooses", length);
	return NULL;
}

char **xp_split_operand(const char *operand)
{
	if (!strchr(operand, ',') || !xp_fs_lstat(operand, &(struct stat){ 0 }))
		return g_strdupv((char *[]){ (char *)operand, NULL });
	return g_strsplit(operand, ",", -1);
}

static struct xp_error *check_input(const char *path, const char *output)
{
	g_autofree char *directory = g_path_get_dirname(output);
	XP_AUTO(xp_error) is_inside = xp_check_distinct(directory, path);

	if (is_inside && xp_is_input_name(basename(output)))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE,
		                                    "%s would be taken for a recording in %s",
		                                    output, path),
		                       "give another file with -o");
	return xp_check_distinct(output, path);
}

struct xp_error *xp_check_distinct_from_inputs(const struct xp_selection *selection,
                                               const char *path, const char *output)
{
	if (!output)
		return NULL;
	for (const char *const *more = selection->more_paths; more && *more; more++)
		XP_TRY(check_input(*more, output));
	return check_input(path, output);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof annotate`.
#include "pp/annotate/annotate.h"

#include <glib.h>

#include "lib/profile/match.h"
#include "lib/sandbox/fs.h"
#include "lib/view/summary.h"
#include "pp/annotate/listing.h"
#include "pp/cli/selection_options.h"

static struct {
	int is_source_only;
	char *source_directories;
} options;

static const struct poptOption annotate_options[] = {
	{ "source", 's', POPT_ARG_NONE, &options.is_source_only, 0,
	  "count by source line, with no disassembly", NULL },
	{ "source-dirs", '\0', POPT_ARG_STRING, &options.source_directories, 0,
	  "look for source files in these directories first", "LIST" },
	XP_SELECTION_OPTIONS,
	POPT_TABLEEND
};

static struct xp_error *run_annotate(const char *const *operands)
{
	const char *path = operands[1] ? operands[0] : XP_DEFAULT_RECORDING;
	const char *symbol = operands[1] ?: operands[0];
	const struct xp_listing_options listing = {
		.shows_assembly = !options.is_source_only,
		.shows_source = true,
		.source_directories = options.source_directories,
	};
	XP_AUTO(xp_profile) profile = NULL;
	struct xp_selection selection;

	if ((g_str_has_suffix(symbol, ".data") || g_str_has_suffix(symbol, ".xenprof")) &&
	    !xp_fs_stat(symbol, &(struct stat){ 0 }))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "%s is a recording, and no function", symbol),
			"give the function last: `xenprof annotate FILE SYMBOL`");
	XP_TRY(xp_given_selection(&selection));
	XP_TRY(xp_selection_load(&selection, path, NULL, &profile));
	xp_profile_filter_by(profile, xp_key_named("symbol"), symbol, true);
	if (!profile->selected[profile->event].samples)
		return xp_unknown_symbol(profile, symbol);
	xp_summary_print(profile, stdout);
	return xp_print_listing(profile, &listing);
}

const struct xp_command xp_annotate_command = {
	.name = "annotate",
	.summary = "show a function's samples beside its source and disassembly",
	.operands = "[FILE] SYMBOL",
	.options = annotate_options,
	.min_operands = 1,
	.max_operands = 2,
	.run = run_annotate,
};

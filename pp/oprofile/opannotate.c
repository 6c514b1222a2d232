// SPDX-License-Identifier: GPL-3.0-or-later
// `opannotate`.
#include "pp/oprofile/opannotate.h"

#include <stdio.h>

#include "pp/annotate/listing.h"
#include "pp/oprofile/session.h"

static struct {
	int source, assembly;
	char *search_dirs, *base_dirs, *output_dir, *objdump_params;
} options;

static const struct poptOption opannotate_options[] = {
	{ "source", 's', POPT_ARG_NONE, &options.source, 0, "annotate source", NULL },
	{ "assembly", 'a', POPT_ARG_NONE, &options.assembly, 0, "annotate assembly", NULL },
	{ "search-dirs", 'd', POPT_ARG_STRING, &options.search_dirs, 0,
	  "look for source files in these directories", "LIST" },
	{ "output-dir", 'o', POPT_ARG_STRING, &options.output_dir, 0,
	  "write each source file below this directory", "DIR" },
	{ "base-dirs", 'b', POPT_ARG_STRING, &options.base_dirs, 0,
	  "no effect: every tail of a path is tried", "LIST" },
	{ "objdump-params", '\0', POPT_ARG_STRING, &options.objdump_params, 0,
	  "no effect: the listing has one form", "WORDS" },
	XP_OP_INCLUDE(xp_op_symbol_options),
	POPT_TABLEEND
};

static struct xp_error *run_opannotate(const char *const *operands)
{
	struct xp_listing_options listing = {
		.shows_assembly = options.assembly,
		.shows_source = options.source,
		.shows_whole_files = true,
		.source_directories = options.search_dirs,
		.output_directory = options.output_dir,
	};
	XP_AUTO(xp_profile) profile = NULL;

	if (!options.source && !options.assembly)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "there is nothing to annotate"),
		                       "give --source, --assembly or both");
	if (options.output_dir && options.assembly)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "--output-dir is for source files"),
			"leave out --assembly, or redirect the output");
	if (options.base_dirs)
		xp_op_no_effect("--base-dirs", "every tail of a path is tried in --search-dirs");
	if (options.objdump_params)
		xp_op_no_effect("--objdump-params", "the listing has one form");
	XP_TRY(xp_op_threshold(&listing.threshold));
	XP_TRY(xp_op_load(operands, false, &profile));
	XP_TRY(xp_op_filter_symbols(profile));
	if (!options.output_dir) {
		puts("/*");
		xp_op_print_header(profile, " * ");
		puts(" */");
	}
	return xp_print_listing(profile, &listing);
}

const struct xp_command xp_opannotate_command = {
	.name = "opannotate",
	.summary = "show samples beside source or assembly",
	.operands = XP_OP_SELECTORS,
	.options = opannotate_options,
	.max_operands = -1,
	.run = run_opannotate,
};

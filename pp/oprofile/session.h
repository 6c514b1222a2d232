// SPDX-License-Identifier: GPL-3.0-or-later
// What OProfile's reading commands share: selectors, common options, and names for images.
#pragma once

#include <popt.h>

#include "lib/profile/load.h"
#include "lib/view/tree.h"
#include "pp/cli/output.h"

#define XP_OP_SELECTORS "[session:|archive:|image:|image-exclude:|event:|cpu:|tgid:|tid:VALUE]..."

/** --session-dir, --image-path and --root. */
extern const struct poptOption xp_op_session_options[];
extern const struct poptOption xp_op_threshold_options[];
/** All those, and what opreport and opannotate both take. */
extern const struct poptOption xp_op_symbol_options[];
#define XP_OP_INCLUDE(table)                                                                       \
	{                                                                                          \
		NULL, '\0', POPT_ARG_INCLUDE_TABLE, (void *)(table), 0, NULL, NULL                 \
	}

/** Load the samples that the options above and @selectors pick, of one event or of all. */
XP_RESULT xp_op_load(const char *const *selectors, bool keeps_all_events, struct xp_profile **out);
/** The name of the session that it read, and its recordings, which end in NULL. */
const char *xp_op_loaded_session(void);
const char *const *xp_op_loaded_files(void);
/** As xp_output_open(), for a file that may be none of those, and no image in use. */
XP_RESULT xp_op_open_output(const struct xp_profile *profile, const char *path,
                            struct xp_output **out);
/** By function, whether --include-symbols and --exclude-symbols keep it. The caller frees it. */
bool *xp_op_wanted_functions(const struct xp_profile *profile, const struct xp_tree *tree);
/** Apply --include-symbols and --exclude-symbols. */
XP_RESULT xp_op_filter_symbols(struct xp_profile *profile);
/** The percentage that --threshold gave, or 0. */
XP_RESULT xp_op_threshold(double *percent);
/** The lines about the CPU and the events. */
void xp_op_print_header(const struct xp_profile *profile, const char *prefix);
/** Say that @option changes nothing here, and why. */
void xp_op_no_effect(const char *option, const char *why);

// Labels. An image's is its whole path.
const char *xp_op_image(struct xp_profile *profile, const struct xp_entry *entry);
const char *xp_op_symbol(struct xp_profile *profile, const struct xp_entry *entry);
/** Such as domain3-kernel, or NULL for dom0 and for a guest in its own recording. */
const char *xp_op_guest_part(struct xp_profile *profile, const struct xp_entry *entry);

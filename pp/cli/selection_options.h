// SPDX-License-Identifier: GPL-3.0-or-later
// The options that every reading command shares: which part of a recording, and with what images.
#pragma once

#include <popt.h>

#include "lib/profile/selection.h"

extern const struct poptOption xp_selection_options[];
#define XP_SELECTION_OPTIONS                                                                       \
	{                                                                                          \
		NULL, '\0', POPT_ARG_INCLUDE_TABLE, (void *)xp_selection_options, 0,               \
			"Filters, which take lists and globs, and images:", NULL                   \
	}

/** What those options chose, once the command line has been parsed. */
XP_RESULT xp_given_selection(struct xp_selection *out);
struct xp_image_options xp_given_images(void);
/** Those options but --domain, after @paths, as a shell would take them. The caller frees it. */
char *xp_given_arguments(const char *const *paths);

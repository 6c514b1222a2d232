// SPDX-License-Identifier: GPL-3.0-or-later
// Loading one profile from several recordings, and from directories of them.
#pragma once

#include "lib/profile/images.h"

struct xp_sources {
	const char *path;
	const char *const *more_paths; // ending in NULL; or NULL
	const char *hosts;             // a list of the only ones that are wanted, or NULL
	const struct xp_image_options *images;
	bool summaries_suffice; // for a series, nothing is needed that a summary lacks
	/** Drop entries of a part before it is merged. It may be NULL. */
	void (*narrow)(const void *context, struct xp_profile *part);
	const void *context;
};

/** Whether they are more than one file. */
bool xp_sources_are_several(const struct xp_sources *sources);
/** Only the files that hold some of the scope's period are read. */
XP_RESULT xp_sources_load(const struct xp_sources *sources, const struct xp_scope *scope,
                          struct xp_profile **out);

// SPDX-License-Identifier: GPL-3.0-or-later
// The distribution that dom0 runs, and the remedies that work on it.
#pragma once

#include "lib/util/error.h"

struct xp_platform {
	const char *name;
	const char *marker;        // a file that only this one has
	const char *build_options; // that `sampler build` needs here, or NULL
	bool builds_elsewhere;     // dom0 has no compiler
	const char *patch_xen;     // for a Xen that takes no live patches
	const char *get_driver;
};

/** The platform of the system under @root, which is "" for this one. Never NULL. */
const struct xp_platform *xp_platform_at(const char *root);

/** Give @error the remedy for a Xen that has no sampler. NULL passes through. */
XP_RESULT xp_platform_sampler_remedy(struct xp_error *error, const struct xp_platform *platform,
                                     bool takes_live_patches, const char *build_id);

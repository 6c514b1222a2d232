// SPDX-License-Identifier: GPL-3.0-or-later
// The files behind a recording's frames: for names that it lacks, source lines and disassembly.
#pragma once

#include "lib/profile/profile.h"
#include "lib/symbolize/image_set.h"

/** Each member may be NULL. */
struct xp_image_options {
	const char *xen, *vmlinux;
	const char *passive;   // kernels of passive domains, in their order or as DOMAIN=FILE
	const char *binaries;  // any others or directories of them, with commas between
	const char *perf_maps; // each as FILE or DOMAIN=FILE
	struct xp_image_search search;
	/** Told of an image that names less than was hoped. */
	void (*warn)(const char *format, ...) XP_PRINTF(1);
};

/** Open the files given, check that they are the ones that ran, and name frames from them. */
XP_RESULT xp_images_apply(struct xp_profile *profile, const struct xp_image_options *options);

/** Whether @recording has late names, which are applied by pid, as perf maps are. */
bool xp_images_need_pids(struct xp_recording *recording);

/** The file that holds an entry's innermost frame, or NULL if none with its build-id is found. */
struct xp_image *xp_entry_image(struct xp_profile *profile, const struct xp_entry *entry);
bool xp_entry_source_line(struct xp_profile *profile, const struct xp_entry *entry,
                          const char **file, unsigned int *line);

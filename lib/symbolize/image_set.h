// SPDX-License-Identifier: GPL-3.0-or-later
// The images that are open for one recording, and the search for more by build-id.
#pragma once

#include "lib/image/image.h"
#include "lib/recording/reader.h"

/** Where to look, besides this system's own directories. Each may be NULL. */
struct xp_image_search {
	const char *root;          // holds files at their recorded paths; or a list of such
	const char *const *layers; // more of those, ending in NULL, which outlast the set
	const char *directories;   // hold files by their base names, with commas between
	/** The path of a debug file from elsewhere, which the set frees, or NULL. */
	char *(*fetch)(const char *build_id);
};

/** Each image stays open, and holds a descriptor, until the set is dropped. */
struct xp_image_set;

XP_RESULT xp_image_set_create(const struct xp_image_search *search, struct xp_image_set **out);
void xp_image_set_drop(struct xp_image_set **images);

/** Open @path with its debug file, unless it is open already. */
XP_RESULT xp_image_set_open(struct xp_image_set *images, const char *path, struct xp_image **out);
/** The open images in turn, and then NULL. */
struct xp_image *xp_image_set_at(const struct xp_image_set *images, size_t index);
/**
 * The image with @frame's build-id, or NULL. @is_local says that the frame's path is this
 * system's, and was not chosen by a guest.
 */
struct xp_image *xp_image_set_find(struct xp_image_set *images,
                                   const struct xp_recording *recording,
                                   const struct xp_frame *frame, bool is_local);

/** If @path is a directory, search it too for files by their base names. */
bool xp_image_set_add_directory(struct xp_image_set *images, const char *path);
/** How many images were not found but for another build at their path in a root, and one such. */
size_t xp_image_set_other_builds(const struct xp_image_set *images, const char **path);

/** The directories in a search's root. Free them with g_strfreev(). */
char **xp_split_roots(const char *root);

// SPDX-License-Identifier: GPL-3.0-or-later
// Loading a profile from a recording, and going through its samples again.
#pragma once

#include "lib/profile/images.h"

/** @images, which may be NULL, name frames that the recording left unnamed. */
XP_RESULT xp_profile_load(const char *path, const struct xp_scope *scope,
                          const struct xp_image_options *images, struct xp_profile **out);
void xp_profile_drop(struct xp_profile **profile);
/** For other loaders: fill in what follows from the recording's session and domains. */
void xp_profile_prepare(struct xp_profile *profile);

typedef void xp_entry_sink(void *context, const struct xp_entry *entry,
                           const struct xp_sample *sample);
/** Go through the samples of the profile's entries again, in the file's order. Not of a series. */
XP_RESULT xp_profile_replay(struct xp_profile *profile, xp_entry_sink *sink, void *context);

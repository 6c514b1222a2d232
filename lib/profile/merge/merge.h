// SPDX-License-Identifier: GPL-3.0-or-later
// Adding up profiles. Each has had its own accounting shared among its own samples.
#pragma once

#include "lib/profile/profile.h"

struct xp_merger;

/** For a profile called @name, of what happens in @shown, a span of the time since 1970. */
struct xp_merger *xp_merger_new(const char *name, const struct xp_scope *scope,
                                struct xp_span shown);
void xp_merger_drop(struct xp_merger **merger);

/** The scope with which to load the next part. */
struct xp_scope xp_merger_scope(struct xp_merger *merger);
/** It may take the part's recording. */
XP_RESULT xp_merger_add(struct xp_merger *merger, struct xp_profile *part);
/** Add a line to the header. It takes @text, which is printable. */
void xp_merger_note(struct xp_merger *merger, char *text);
/** Once. It has no images yet. NULL if nothing was added. */
struct xp_profile *xp_merger_finish(struct xp_merger *merger);

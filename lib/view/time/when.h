// SPDX-License-Identifier: GPL-3.0-or-later
// What a header says of when a profile was recorded. The caller frees each text and line.
#pragma once

#include <glib.h>

#include "lib/profile/profile.h"
#include "lib/view/json.h"

/** Such as "20.00 s, from 2027-01-02 19:19:54 UTC". */
char *xp_recorded_text(const struct xp_profile *profile);
/** Such as "from 2.00 to 6.00 s", in the way that the time of @like was asked for. */
char *xp_window_text(const struct xp_profile *profile, const struct xp_profile *like);
/** What is missing from a merged profile, each as a sentence. */
void xp_merge_notes(const struct xp_profile *profile, GPtrArray *notes);

/** @time_ns, on the samples' clock, as RFC 3339; or null if the recording has no date. */
struct json_object *xp_time_json(const struct xp_profile *profile, uint64_t time_ns);
struct json_object *xp_gaps_json(const struct xp_profile *profile);

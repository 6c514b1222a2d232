// SPDX-License-Identifier: GPL-3.0-or-later
// The header's lines about particular domains. Each adds lines that the caller frees.
#pragma once

#include <glib.h>

#include "lib/profile/profile.h"

/** Which guests were named from their memory, if any, and which domains by agents. */
void xp_named_by_line(const struct xp_profile *profile, GPtrArray *lines);
/** The session's notes on domains, with those that have the same one on one line. */
void xp_domain_note_lines(const struct xp_profile *profile, GPtrArray *lines);

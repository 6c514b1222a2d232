// SPDX-License-Identifier: GPL-3.0-or-later
// What `top` shows of waits.
#pragma once

#include "pp/top/view_state.h"

/** Give @view its heading, and a row for each domain and thief. */
void xp_view_add_waits(struct xp_view *view, struct xp_profile *profile);
/** Name the worst thief in the rows of domains that wait much. */
void xp_view_name_thieves(struct xp_view *view, struct xp_profile *profile);

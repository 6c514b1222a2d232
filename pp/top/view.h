// SPDX-License-Identifier: GPL-3.0-or-later
// What `top` shows: the rows at one level of domain, process and function.
#pragma once

#include "pp/top/view_state.h"

/** Fill the view from the last seconds of a running recording, or from all of a finished one. */
XP_RESULT xp_view_load(struct xp_view *view, const char *recording);
void xp_view_clear(struct xp_view *view);

/** The cursor stays on its label as rows change places. */
size_t xp_view_cursor(const struct xp_view *view);
void xp_view_move(struct xp_view *view, long rows);

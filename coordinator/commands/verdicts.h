// SPDX-License-Identifier: GPL-3.0-or-later
// The lines of `xenprof check`.
#pragma once

#include "lib/util/error.h"

void xp_check_line(const char *topic, const char *verdict, const char *text);
/** Print @error, and release it; or if there is none, what works. Returns whether it works. */
bool xp_check_judge(const char *topic, struct xp_error *error, const char *format, ...)
	XP_PRINTF(3);
/** NULL if it @is_there. */
XP_RESULT xp_check_lack(bool is_there, const char *cause, const char *remedy);

// SPDX-License-Identifier: GPL-3.0-or-later
// Which recordings a command reads: its operands, or else the default file, or else serve's
// history.
#pragma once

#include "lib/profile/selection.h"

#define XP_INPUT_OPERANDS "[FILE|DIR...]"
/** How much of serve's history is read if no time is given. */
#define XP_USUAL_HISTORY_NS (600 * XP_NS_PER_S)

/**
 * As xp_given_selection(), with the recordings too. Of a history that was not named, only the last
 * @history_ns are chosen, unless a time was given. It says so, and says which if there are both.
 */
XP_RESULT xp_given_inputs(const char *const *operands, uint64_t history_ns,
                          struct xp_selection *selection, const char **path);
/** A side of `diff` may be a list, unless a file has that name. Free it with g_strfreev(). */
char **xp_split_operand(const char *operand);
/** Fail if writing @output, which may be NULL, would replace or join those recordings. */
XP_RESULT xp_check_distinct_from_inputs(const struct xp_selection *selection, const char *path,
                                        const char *output);

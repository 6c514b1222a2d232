// SPDX-License-Identifier: GPL-3.0-or-later
// The summary of one file of a history: its series by domain, layer and payer, worked out once.
#pragma once

#include "lib/profile/profile.h"

/**
 * Write NAME.summary beside the whole recording @path, which is called NAME.xenprof. One that a
 * summary cannot stand for gets none: it has several events, or its clock stepped.
 */
XP_RESULT xp_summary_write(const char *path);

/**
 * The series that @path would give as a part in @scope, if its summary can tell that; else NULL.
 * Its sites have no stacks or threads, and it has no labels.
 */
struct xp_profile *xp_summary_load(const char *path, const struct xp_scope *scope);

// SPDX-License-Identifier: GPL-3.0-or-later
// Comparing what parts of a program give with what its whole file does.
#pragma once

#include "lib/process/providers.h"

/** Of addresses that were tried: for how many the whole file has an answer, and the parts too. */
struct xp_agreement {
	size_t names, same_names, rules, same_rules;
};

/** Fails the test if @binary gives any of @count addresses a wrong name or caller. */
struct xp_agreement xp_compare_with_file(struct xp_binary *binary, const char *path, size_t count);

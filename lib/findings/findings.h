// SPDX-License-Identifier: GPL-3.0-or-later
// What an operator should be told of a profile, in plain words. docs/reports.md has the rules.
#pragma once

#include <stdio.h>

#include "lib/findings/finding.h"
#include "lib/profile/selection.h"

#define XP_MAX_FINDINGS 5

struct xp_findings {
	struct xp_finding items[XP_MAX_FINDINGS]; // the weightiest first
	size_t count;
	bool is_known; // else none could be looked for, and "none" must not be said
};

/**
 * @profile is best loaded with XP_NEED_WAITS, as thieves and caps are otherwise unknown. @source is
 * the quoted arguments with which `xenprof report` reads the same recordings and time, or "".
 */
struct xp_findings xp_findings_of(struct xp_profile *profile, const struct xp_selection *selection,
                                  const char *source);
void xp_findings_print(const struct xp_findings *findings, FILE *out);
/** A JSON array, or null if they are not known. */
void xp_findings_print_json(const struct xp_findings *findings, FILE *out);

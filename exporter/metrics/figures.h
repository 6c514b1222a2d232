// SPDX-License-Identifier: GPL-3.0-or-later
// The figures of one recording, which counters.c adds up. They are those of `xenprof report`.
#pragma once

#include <stdio.h>

#include "lib/profile/profile.h"

#define XP_OTHER_DOMAINS "[others]"

enum xp_family {
	XP_CPU_SECONDS,
	XP_BILL_SECONDS,
	XP_VCPU_SECONDS,
	XP_STOLEN_SECONDS,
	XP_WAITS,
	XP_RECORDED_SECONDS,
	XP_SAMPLES,
	XP_LOST_SAMPLES,
	XP_UNANSWERED_SAMPLES,
	XP_NR_FAMILIES
};

extern const struct xp_family_text {
	const char *name, *help;
} xp_families[XP_NR_FAMILIES];

/**
 * Write a line for each figure, with tabs between: its family's number; its labels; the labels that
 * it gets if the family has too many series; and its value. What is unknown has no line.
 */
void xp_figures_write(struct xp_profile *profile, FILE *out);

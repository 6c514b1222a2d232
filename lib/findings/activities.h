// SPDX-License-Identifier: GPL-3.0-or-later
// Telling from a sample's stack or exit that it was reading the clock, or spinning.
#pragma once

#include "lib/profile/profile.h"

struct xp_activity {
	enum {
		XP_OTHER_ACTIVITY,
		XP_READS_CLOCK, // with the kernel's or Xen's help
		XP_SPINS,
	} kind;
	const char *function; // the outermost that shows it, or NULL. It is safe for a shell
};

struct xp_activities;

struct xp_activities *xp_activities_new(struct xp_profile *profile);
void xp_activities_drop(struct xp_activities **activities);
struct xp_activity xp_activity_of(struct xp_activities *activities, const struct xp_entry *entry);

// SPDX-License-Identifier: GPL-3.0-or-later
// Handing a command to the coordinator that was built for the running Xen.
#pragma once

#include "lib/util/error.h"

/** The coordinator's path, which the caller frees. With @any_will_do, Xen need not be running. */
XP_RESULT xp_find_xen_coordinator(bool any_will_do, char **path);
/** The same in dom0, and elsewhere the one that needs no Xen. */
XP_RESULT xp_find_coordinator(bool any_will_do, char **path);
/** Become the coordinator, with the same @argv after the first. Returns only on failure. */
XP_RESULT xp_delegate(const char **argv, bool any_will_do);

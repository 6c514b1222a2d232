// SPDX-License-Identifier: GPL-3.0-or-later
// Giving up root, and the ways back to it.
#pragma once

#include "lib/util/error.h"

/** Whether this process has one of root's ids, or a capability. */
bool xp_is_privileged(void);
/** Become nobody if root, and lose all capabilities, the network, and any way back to them. */
XP_RESULT xp_drop_privileges(void);
/** The same, but it may still make sockets. */
XP_RESULT xp_drop_all_but_network(void);
/** After either, keep only memory, the clock and the descriptors that are open or are passed in. */
XP_RESULT xp_confine(void);

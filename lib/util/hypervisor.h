// SPDX-License-Identifier: GPL-3.0-or-later
// Whether there is a Xen underneath, and whether this build can talk to it.
#pragma once

#include "lib/util/base.h"

// Calls behind a test of this are compiled away, so that what they call need not be linked.
#ifdef XP_WITHOUT_XEN
#define XP_HAS_XEN false
#else
#define XP_HAS_XEN true
#endif

/** Such as "4.17", or NULL with no Xen underneath. The caller frees it. */
char *xp_xen_series(void);
bool xp_is_dom0(void);

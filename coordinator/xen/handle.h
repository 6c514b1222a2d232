// SPDX-License-Identifier: GPL-3.0-or-later
// The Xen host, for code that must compile without Xen's headers. host.h has the rest.
#pragma once

#include "lib/util/error.h"

struct xp_host;

XP_RESULT xp_host_open(struct xp_host **out);
void xp_host_drop(struct xp_host **host);

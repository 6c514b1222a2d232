// SPDX-License-Identifier: GPL-3.0-or-later
// Findings about time off the CPU: neighbours, caps, a full host, disks and QEMU.
#pragma once

#include "lib/findings/search.h"

void xp_find_waiting(struct xp_search *search);

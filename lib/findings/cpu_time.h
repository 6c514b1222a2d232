// SPDX-License-Identifier: GPL-3.0-or-later
// Findings about what CPU time is spent on: clocks, spinning, Xen's work, and backends.
#pragma once

#include "lib/findings/search.h"

void xp_find_in_cpu_time(struct xp_search *search);

// SPDX-License-Identifier: GPL-3.0-or-later
// Who kept each domain from a CPU, as columns of a page.
#pragma once

#include "lib/export/export.h"
#include "pp/html/columns.h"

/** By the timeline's slices, in @unit_ns. There are no columns if waits are unknown. */
void xp_encode_thieves(const struct xp_export *export, double unit_ns,
                       struct xp_page_columns *columns);

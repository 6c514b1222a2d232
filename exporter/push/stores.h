// SPDX-License-Identifier: GPL-3.0-or-later
// The table of stores.
#pragma once

#include "exporter/push/store.h"
#include "lib/history/config.h"

extern const struct xp_store_type *const xp_stores[XP_NR_STORES];

// SPDX-License-Identifier: GPL-3.0-or-later
// The table of stores.
#include "exporter/push/stores.h"

extern const struct xp_store_type xp_pyroscope_store, xp_otlp_store;

const struct xp_store_type *const xp_stores[XP_NR_STORES] = {
	[XP_PYROSCOPE] = &xp_pyroscope_store,
	[XP_OTLP] = &xp_otlp_store,
};

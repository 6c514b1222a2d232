// SPDX-License-Identifier: GPL-3.0-or-later
// The programs of dom0 that work for any guest.
#pragma once

#include "lib/util/base.h"

#include "abi/agent.h"

/** XENPROF_SERVES_* for a process whose name, as Linux cuts it, is @name; or XENPROF_UNKNOWN. */
uint16_t xp_service_named(const char *name);

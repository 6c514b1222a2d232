// SPDX-License-Identifier: GPL-3.0-or-later
// The process that looks into one sealed guest, and then names its samples.
#pragma once

#include "coordinator/sealed/requests.h"

/** Call this in a new process with no privileges, or with the @failure to give them up. */
void xp_sealed_worker_run(const struct xp_worker_orders *orders, int channel, int requests,
                          const struct xp_error *failure);

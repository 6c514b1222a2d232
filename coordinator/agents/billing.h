// SPDX-License-Identifier: GPL-3.0-or-later
// Which guest pays for a sample that its agent says was work for another.
#pragma once

#include "coordinator/naming/sites.h"

/** The `serves` of an agent's struct xp_peer_ops. */
void xp_agent_bill(void *owner, uint16_t serves, const struct xenprof_sample *sample,
                   struct xp_naming *naming);

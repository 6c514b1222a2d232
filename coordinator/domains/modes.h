// SPDX-License-Identifier: GPL-3.0-or-later
// Giving each instance its mode, by the user's lists and by what the guest has been before. Only
// this folder includes this.
#pragma once

#include "coordinator/domains/instances.h"

/** For a new instance, once its name, UUID and owner are known. */
void xp_modes_assign(struct xp_domains *domains, struct xp_live_domain *domain);

/** Each returns whether this instance must end, for the next to have another mode. */
bool xp_modes_follow_name(struct xp_domains *domains, const struct xp_live_domain *domain);
bool xp_modes_owner_turned_private(const struct xp_domains *domains,
                                   const struct xp_live_domain *domain);

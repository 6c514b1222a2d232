// SPDX-License-Identifier: GPL-3.0-or-later
// Going through entries domain by domain. What is built for one domain then stays in the caches.
#pragma once

#include "lib/profile/profile.h"

struct xp_domain_order;

/** Domains come in the order of their first entries, and each one's entries keep their order. */
struct xp_domain_order *xp_domain_order_new(const struct xp_profile *profile,
                                            const struct xp_entry *entries, size_t count);
/** Give the next entry's index. False after the last. */
bool xp_domain_order_next(struct xp_domain_order *order, size_t *index);
void xp_domain_order_drop(struct xp_domain_order **order);

// SPDX-License-Identifier: GPL-3.0-or-later
// Reading one instance of a domain through Xen, without changing it.
#pragma once

#include "coordinator/domains/domain.h"
#include "coordinator/sealed/reader.h"
#include "coordinator/sources/source.h"
#include "coordinator/xen/host.h"

/** NULL for a domain that must not be looked into. Only @domain need not outlive the result. */
struct xp_guest_access *xp_xen_access_new(const struct xp_host *host, struct xp_source *source,
                                          const struct xp_live_domain *domain);

// SPDX-License-Identifier: GPL-3.0-or-later
// A session's domains: Xen's, which following.h keeps up to date, or else this machine alone.
#pragma once

#include "coordinator/domains/domain.h"
#include "coordinator/sinks/sink.h"
#include "coordinator/sources/source.h"

struct xp_domains;

/** @source and @sink must outlive the result, which has no domain yet. @hooks may be NULL. */
struct xp_domains *xp_domains_new(struct xp_source *source, struct xp_sink *sink,
                                  const struct xp_domain_hooks *hooks);
/** This calls no hook. */
void xp_domains_drop(struct xp_domains **domains);
/** For a session that does not ask Xen: add its one domain, with domid 0. This calls no hook. */
struct xp_live_domain *xp_domains_add_this_machine(struct xp_domains *domains);

/** These three are valid, and up to date, as long as @domains is. */
const struct xp_domain_index *xp_domains_index(const struct xp_domains *domains);
const xp_domain_array *xp_domains_living(const struct xp_domains *domains);
const struct xp_totals *xp_domains_totals(const struct xp_domains *domains);

// SPDX-License-Identifier: GPL-3.0-or-later
// What is learnt about a domain while it runs, for the user and for the report.
#pragma once

#include "coordinator/domains/domains.h"

void xp_domains_set_kernel(struct xp_domains *domains, struct xp_live_domain *domain,
                           const struct xp_fingerprint *kernel);
void xp_domains_set_look(struct xp_domains *domains, struct xp_live_domain *domain,
                         enum xp_look look);
/** A passive guest's agent has been admitted. */
void xp_domains_set_active(struct xp_domains *domains, struct xp_live_domain *domain);
void xp_domains_set_unused_agent(struct xp_domains *domains, struct xp_live_domain *domain);
/** Set what the report's header says about @domain. */
void xp_domains_note(struct xp_domains *domains, struct xp_live_domain *domain, const char *format,
                     ...) XP_PRINTF(3);
/** Tell the user, and the report, of each domain that has used up its share of the sink. */
void xp_domains_report_detail(struct xp_domains *domains);

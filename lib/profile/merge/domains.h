// SPDX-License-Identifier: GPL-3.0-or-later
// The domains of a merged profile. A guest is one domain, by its UUID, through reboots and
// migrations. All hosts' Xens are one too, and so are their dom0s.
#pragma once

#include "lib/profile/profile.h"

struct xp_merged_domains {
	struct xp_intern guests, instances, vcpus;
	XP_ARRAY(struct xp_domain_totals) totals; // by domain
};

/** By a domain of one part: its instance plus one, and its domain. 0 until it is added. */
struct xp_domain_copy {
	struct xp_merged_domains *domains;
	const struct xp_profile *part;
	struct xp_profile *merged;
	const char *host;
	uint32_t *instance_of, *domain_of;
};

void xp_merged_domains_init(struct xp_merged_domains *domains);
void xp_merged_domains_clear(struct xp_merged_domains *domains);

/** Add the domains that existed in the part's scope. */
struct xp_domain_copy xp_domain_copy_begin(struct xp_merged_domains *domains,
                                           struct xp_profile *merged, const struct xp_profile *part,
                                           const char *host);
/** Add any other. Returns the index of its instance. */
uint32_t xp_copy_domain(struct xp_domain_copy *copy, uint32_t domain);
/** Add their times and samples. The part's event e is @events[e]. */
void xp_copy_domain_totals(struct xp_domain_copy *copy, const uint8_t *events);
void xp_domain_copy_end(struct xp_domain_copy *copy);

/** Fill in the merged profile's totals of domains, which it must have room for, and its vCPUs. */
void xp_merged_domains_finish(const struct xp_merged_domains *domains, struct xp_profile *merged);

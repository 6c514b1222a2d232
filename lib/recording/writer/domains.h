// SPDX-License-Identifier: GPL-3.0-or-later
// The domains and vCPUs that a writer repeats in each epoch, so that a file can begin with any.
#pragma once

#include "lib/recording/format.h"
#include "lib/util/intern.h"

struct xp_written_domain {
	struct xp_stored_domain stored; // without its strings' ids, which are an epoch's
	char *strings[XP_NR_DOMAIN_STRINGS];
	uint32_t account; // in the writer's budget
	bool is_waiting, is_in_epoch, is_expired;
};

struct xp_written_domains {
	struct xp_intern ids, vcpu_ids;
	XP_ARRAY(struct xp_written_domain) list;
	XP_ARRAY(struct xp_vcpu_time) vcpus;
};

void xp_written_domains_init(struct xp_written_domains *domains);
void xp_written_domains_clear(struct xp_written_domains *domains);

/** Add a domain, or replace what is known of it. */
struct xp_written_domain *xp_written_domains_set(struct xp_written_domains *domains,
                                                 const struct xp_domain_info *info);
/** Returns whether the vCPU is new. */
bool xp_written_domains_set_vcpu(struct xp_written_domains *domains,
                                 const struct xp_vcpu_time *time);

/** This moves the others in the list, so none may be waiting. */
void xp_written_domains_remove_expired(struct xp_written_domains *domains);

static inline struct xp_written_domain *
xp_written_domains_find(const struct xp_written_domains *domains, uint32_t id)
{
	const uint32_t index = xp_intern_find(&domains->ids, &id);

	return index ? &domains->list.items[index - 1] : NULL;
}

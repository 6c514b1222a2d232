// SPDX-License-Identifier: GPL-3.0-or-later
// The instances that a session knows, living and ended. Only this folder includes this.
#pragma once

#include "coordinator/domains/domain.h"
#include "coordinator/domains/selection.h"
#include "coordinator/domains/vcpu_times.h"
#include "coordinator/sinks/sink.h"
#include "coordinator/sources/source.h"

struct xp_instance {
	struct xp_live_domain base; // which owns its name and note
	xp_vcpu_accounts vcpus;
	char *start_time; // as the toolstack wrote it, or NULL
	struct xp_choice choice;
	uint16_t target; // the domid of a stub domain's owner, or 0
	bool has_run;
	bool was_restarted; // the next instance has its vCPUs, as after a kexec
	enum xp_detail reported_detail;
};

/** A guest that is private, or has given up the name that it is listed by. It keeps its place. */
struct xp_followed_guest {
	uint8_t uuid[16];
	struct xp_choice choice;
};

struct xp_domains {
	const struct xp_host *host; // NULL unless Xen's domains are followed
	struct xp_source *source;
	struct xp_sink *sink;
	const struct xp_lists *lists;
	struct xp_domain_hooks hooks;
	struct xp_recent *recent;

	xp_domain_array living, ended; // Xen itself is in neither
	XP_ARRAY(struct xp_followed_guest) followed;
	struct xp_totals totals;
	xp_runstates runstates;
	uint32_t last_id;
	bool has_refreshed;
	bool saw_introduction; // of a domain to xenstore, since the last refresh
	struct xp_domain_index index;
};

static inline struct xp_instance *xp_instance_of(const struct xp_live_domain *domain)
{
	return (struct xp_instance *)domain;
}

/** Add the latest instance with @domid to the index. It takes @name. */
struct xp_live_domain *xp_instances_add(struct xp_domains *domains, uint16_t domid, char *name);
/** Tell the sink of @domain as it is now. */
void xp_instances_describe(const struct xp_domains *domains, const struct xp_live_domain *domain);
/** End @domain, which must not be in the list of the living. */
void xp_instances_retire(struct xp_domains *domains, struct xp_live_domain *domain,
                         uint64_t end_ns);
void xp_instances_free_expired(struct xp_domains *domains);
/** This calls no hook. */
void xp_instances_free_all(struct xp_domains *domains);

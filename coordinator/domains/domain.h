// SPDX-License-Identifier: GPL-3.0-or-later
// One instance of a domain, as all parts of a session know it. A reboot, a restore or a kexec makes
// another. Each part keeps its own state for a domain to itself.
#pragma once

#include "lib/recording/recording.h"

#define XP_NR_DOMIDS 0x8000 // the idle domain's is the last

struct xp_live_domain {
	struct xp_domain_info info;
	bool hvm;
	uint64_t nr_pages; // when it was last listed
	const char *image; // as the user gave it, or NULL
	bool admits_agent; // if it is passive, it turns active when one comes
	bool is_listed_by_name;
	struct xp_live_domain *predecessor; // with the same domid, until that is freed

	// Who names its samples; the agent comes first. Only the router sets these.
	struct xp_peer *agent, *worker;
	const struct xenprof_fields *fields; // if its worker reads its memory, or NULL
	struct xp_held_samples *held;        // while its worker is still to be chosen, or NULL
	bool had_agent;
	bool changed_kernel; // within this instance, so an address has had two names
	size_t nr_pending;   // samples that wait for names. It is not freed before they are written
	uint64_t billed_ns;  // when a backend last worked for it, which may be long after its end
};

typedef XP_ARRAY(struct xp_live_domain *) xp_domain_array;

/** The latest instance with each domid, or NULL. */
struct xp_domain_index {
	struct xp_live_domain *by_domid[XP_NR_DOMIDS];
};

struct xp_domain_hooks {
	void (*started)(void *context, struct xp_live_domain *domain);
	/** It has stopped for a kexec. This is missed if the toolstack is quicker than we are. */
	void (*resetting)(void *context, struct xp_live_domain *domain);
	/** This and the next come also for a domain that was gone before it could be started. */
	void (*ended)(void *context, struct xp_live_domain *domain);
	/** It ended a while ago, none of its samples is pending, and it is about to be freed. */
	void (*expired)(void *context, struct xp_live_domain *domain);
	void *context;
};

static inline bool xp_domain_is_alive(const struct xp_live_domain *domain)
{
	return !domain->info.end_ns && domain->info.mode != XP_DOMAIN_HOST;
}

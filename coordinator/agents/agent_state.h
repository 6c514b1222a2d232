// SPDX-License-Identifier: GPL-3.0-or-later
// What is known of the domains' agents. Only this folder includes this.
#pragma once

#include <glib.h>

#include "coordinator/agents/backends.h"
#include "coordinator/agents/local_agent.h"
#include "coordinator/bills/bills.h"
#include "coordinator/domains/domains.h"
#include "coordinator/naming/router.h"

/** For each living domain, whether or not an agent runs in it. It is the peer's owner. */
struct xp_domain_agent {
	struct xp_agents *agents;
	struct xp_live_domain *domain;
	struct xp_peer *peer; // before HELLO too
	struct xp_backends backends;
	char *token; // of the last offer that we acted on
	uint64_t next_try_ns;
	uint64_t running_at_hello_ns;
	uint32_t watch_events; // in this tick
	bool offer_has_changed, has_notice;
	bool said_missing, said_dropped;
};

struct xp_agents {
	const struct xp_host *host; // NULL if the session is of this machine alone
	const struct xp_source *source;
	struct xp_domains *domains;
	struct xp_router *router;
	struct xp_bills *bills;
	const char *vmlinux;

	XP_ARRAY(struct xp_domain_agent *) all;
	GHashTable *by_id; // of the domain
	struct xp_local_agent local;
	struct xp_domain_agent *dom0;
	uint64_t local_due_ns;      // when to stop waiting for its first HELLO
	uint64_t local_look_due_ns; // and for its first look; 0 once that is over
	unsigned int restarts;
	bool has_missed_records; // the local agent has
	bool must_restart, offers_have_changed, is_stopping, said_unused;
	struct xp_error *failure;
};

static inline struct xp_domain_agent *xp_agent_find(const struct xp_agents *agents, uint32_t id)
{
	return g_hash_table_lookup(agents->by_id, GUINT_TO_POINTER(id));
}

static inline bool xp_agent_is_local(const struct xp_domain_agent *agent)
{
	return !agent->domain->info.domid;
}

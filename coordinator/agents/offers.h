// SPDX-License-Identifier: GPL-3.0-or-later
// The channels that guests' agents offer in xenstore.
#pragma once

#include "coordinator/agents/agent.h"

// Past this, a guest is not listened to until the next tick.
#define XP_WATCH_EVENTS_PER_TICK 500

/** Begin or cease to watch for the offers and notifications of @agent. */
void xp_offers_watch(const struct xp_domain_agent *agent, bool is_wanted);
/** Take an event of a xenstore watch, if it is one of ours. */
void xp_offers_watch_fired(struct xp_agents *agents, const char *path, const char *token);
/** Accept or refuse those that are new. */
void xp_offers_read(struct xp_agents *agents);
/** Remove what a refused agent was told, if anything. */
void xp_offers_remove_notice(const struct xp_domain_agent *agent);

// SPDX-License-Identifier: GPL-3.0-or-later
// Connecting to agents: dom0's, which we start, and those that guests offer in xenstore.
#pragma once

#include "coordinator/bills/bills.h"
#include "coordinator/domains/domains.h"
#include "coordinator/naming/router.h"

struct xp_agents;

/** The arguments must outlive the result. @vmlinux, which is for dom0's agent, may be NULL. */
struct xp_agents *xp_agents_new(const struct xp_host *host, const struct xp_source *source,
                                struct xp_domains *domains, struct xp_router *router,
                                struct xp_bills *bills, const char *vmlinux);
/** Close the peers first. */
void xp_agents_drop(struct xp_agents **agents);

void xp_agents_domain_started(struct xp_agents *agents, struct xp_live_domain *domain);
void xp_agents_domain_resetting(struct xp_agents *agents, const struct xp_live_domain *domain);
void xp_agents_domain_ended(struct xp_agents *agents, const struct xp_live_domain *domain);
/** Take an event of a xenstore watch, if it is one of ours. */
void xp_agents_watch_fired(struct xp_agents *agents, const char *path, const char *token);

/** For a source's take_records. Its context is a struct xp_agents. */
xp_records_fn xp_agents_forward_records;

/** Accept or refuse new offers, and restart dom0's agent. Fails if that will not take @vmlinux. */
XP_RESULT xp_agents_update(struct xp_agents *agents);
/** Call about once a second, with the session's start on the samples' clock. */
void xp_agents_tick(struct xp_agents *agents, uint64_t start_ns);
/** Send STOP to all. If the session has sampled, name the active domains that never had one. */
void xp_agents_stop(struct xp_agents *agents, bool has_sampled);

/** A domain whose agent is connected, and worth waiting for, but has yet to greet us; or NULL. */
const struct xp_live_domain *xp_agents_expected(const struct xp_agents *agents, uint64_t waited_ns);
/** Whether dom0's agent is still reading its kernel's tables, which takes a CPU for a moment. */
bool xp_agents_are_starting(const struct xp_agents *agents);
/** A domain whose agent is connected, or NULL. */
const struct xp_live_domain *xp_agents_connected(const struct xp_agents *agents);
/** Continue dom0's agent, if a signal has stopped it. */
void xp_agents_continue(const struct xp_agents *agents);

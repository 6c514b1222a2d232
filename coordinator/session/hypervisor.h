// SPDX-License-Identifier: GPL-3.0-or-later
// What a session does only in dom0: following domains, looking into guests, the schedule and bills.
#pragma once

#include "coordinator/agents/agents.h"
#include "coordinator/domains/selection.h"

/** What every session has, from the source to the sink. */
struct xp_parts {
	struct xp_source *source;
	struct xp_domains *domains;
	struct xp_router *router;
	struct xp_peers *peers; // the router's
	struct xp_agents *agents;
	struct xp_sites *sites;
	struct xp_sink *sink;
};

struct xp_hypervisor;

/** Fill in @parts, which has only its sink. The caller drops them and *@out, even on a failure. */
XP_RESULT xp_hypervisor_open(const struct xp_host *host, const struct xp_options *options,
                             const struct xp_lists *lists, struct xp_parts *parts,
                             struct xp_hypervisor **out);
/** Close the peers first, and drop the parts afterwards. */
void xp_hypervisor_drop(struct xp_hypervisor **xen);
/** Put what Xen says of the machine in @info. */
void xp_hypervisor_describe(const struct xp_hypervisor *xen, struct xp_session_info *info);

/** Readable when xp_hypervisor_read_store() has something to do. */
int xp_hypervisor_store_fd(const struct xp_hypervisor *xen);
bool xp_hypervisor_store_is_late(const struct xp_hypervisor *xen);
void xp_hypervisor_read_store(struct xp_hypervisor *xen);
/** Whether xenstore has told of a change since the last xp_hypervisor_catch_up(). */
bool xp_hypervisor_domains_changed(const struct xp_hypervisor *xen);

/** When the source, last drained at @drained_ns, is due. Sealed guests may need it sooner. */
uint64_t xp_hypervisor_drain_due_ns(const struct xp_hypervisor *xen, uint64_t drained_ns);
XP_RESULT xp_hypervisor_drain_schedule(struct xp_hypervisor *xen);
/** Call after an accounting and then a drain. */
XP_RESULT xp_hypervisor_catch_up(struct xp_hypervisor *xen);
/** Call these two after each wakeup. */
void xp_hypervisor_update(struct xp_hypervisor *xen);
XP_RESULT xp_hypervisor_take_failure(struct xp_hypervisor *xen);
/** Call once a second between the start and the stop. */
void xp_hypervisor_tick(struct xp_hypervisor *xen);

void xp_hypervisor_start(struct xp_hypervisor *xen);
/** Whether guests that ran at the start have yet to be looked at. */
bool xp_hypervisor_is_starting(const struct xp_hypervisor *xen);
/** Call after the last drain. */
void xp_hypervisor_stop(struct xp_hypervisor *xen);
void xp_hypervisor_stop_workers(struct xp_hypervisor *xen);

/** Whether a worker is worth waiting for. If the session @has_stopped, this dismisses them. */
bool xp_hypervisor_awaits_workers(struct xp_hypervisor *xen, bool has_stopped);
/** Say which, followed by @advice. False if none. */
bool xp_hypervisor_say_awaited(const struct xp_hypervisor *xen, const char *advice);
/** Continue any that a signal has stopped. */
void xp_hypervisor_continue_workers(const struct xp_hypervisor *xen);

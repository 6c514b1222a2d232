// SPDX-License-Identifier: GPL-3.0-or-later
// Who names each domain's samples. A sample goes to its domain's agent, or else to the worker for
// its memory or its kernel's image, or else straight to the sink.
#pragma once

#include "coordinator/peers/peers.h"

struct xp_router;

struct xp_router_hooks {
	/** Called for a domid that no living domain has. Never returns NULL. */
	struct xp_live_domain *(*discover)(void *context, uint16_t domid);
	/** Give @domain a worker now, if it can have one. This may be NULL. */
	void (*need_worker)(void *context, struct xp_live_domain *domain);
	/** Too much is held: release a domain to a worker, even one that is looking, or fail. */
	bool (*stop_holding)(void *context);
	/** Bill an idle vCPU's sample. False if none like it is ever billed. This may be NULL. */
	bool (*bill)(void *context, const struct xp_unwound *unwound, struct xp_naming *naming);
	void *context;
};

/** All but @hooks must outlive the result. */
struct xp_router *xp_router_new(struct xp_source *source, const struct xp_domain_index *domains,
                                struct xp_sites *sites, const struct xp_router_hooks *hooks);
/** Close the peers first. */
void xp_router_drop(struct xp_router **router);
struct xp_peers *xp_router_peers(const struct xp_router *router);

/** Its context is a struct xp_router. */
xp_sample_fn xp_route;

/** Each of these four tells the source what the domain's captures are now to hold. */
XP_RESULT xp_router_set_agent(struct xp_router *router, struct xp_live_domain *domain,
                              struct xp_peer *agent, const struct xenprof_hello *hello);
void xp_router_remove_agent(struct xp_router *router, struct xp_live_domain *domain);
/** @worker may be NULL. Only one that reads memory has @fields, which must last as it does. */
void xp_router_set_worker(struct xp_router *router, struct xp_live_domain *domain,
                          struct xp_peer *worker, const struct xenprof_fields *fields);
void xp_router_domain_ended(struct xp_router *router, const struct xp_live_domain *domain);
/** The first failure of those that return none, which should end the session. */
XP_RESULT xp_router_take_failure(struct xp_router *router);

/** Keep back the samples that a worker could name, with their stacks, until the release. */
void xp_router_hold(struct xp_router *router, struct xp_live_domain *domain);
/** Route what was held, if anything. */
void xp_router_release(struct xp_router *router, struct xp_live_domain *domain);

/** Sampling has begun: have each domain's agent or worker survey its blocked threads. */
void xp_router_start_surveys(struct xp_router *router, const xp_domain_array *living);

/** Call the need_worker hook, unless @domain has one. */
void xp_router_need_worker(const struct xp_router *router, struct xp_live_domain *domain);

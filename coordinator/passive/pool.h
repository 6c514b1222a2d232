// SPDX-License-Identifier: GPL-3.0-or-later
// The workers for kernel images: one for each, for as long as a domain needs it.
#pragma once

#include "coordinator/domains/domains.h"
#include "coordinator/naming/router.h"

struct xp_pool;

enum xp_pool_phase {
	XP_POOL_PREPARING, // an image that the user named must be right
	XP_POOL_SAMPLING,  // a wrong image costs only its domain's names, and workers are restarted
	XP_POOL_FINISHING, // workers still name what agents leave unanswered
	XP_POOL_STOPPED,   // they have been sent STOP
};

/** The arguments must outlive the result. */
struct xp_pool *xp_pool_new(struct xp_domains *domains, struct xp_router *router);
/** Close the peers first. */
void xp_pool_drop(struct xp_pool **pool);
enum xp_pool_phase xp_pool_phase(const struct xp_pool *pool);
/** Phases only go forward. */
void xp_pool_enter(struct xp_pool *pool, enum xp_pool_phase phase);
/** The first wrong image that was found while preparing. */
XP_RESULT xp_pool_take_failure(struct xp_pool *pool);

/** Start reading an image that the user named. */
XP_RESULT xp_pool_prepare(struct xp_pool *pool, const char *path);
/**
 * Check @path against @domain's fingerprint. Unless its memory serves, or the check fails, name its
 * samples from that.
 */
XP_RESULT xp_pool_bind(struct xp_pool *pool, struct xp_live_domain *domain, const char *path);
/** Say @why, which this takes, @domain's image cannot be used. */
void xp_pool_reject_image(struct xp_pool *pool, struct xp_live_domain *domain,
                          struct xp_error *why);
/** Forget @domain, which is about to be freed or to get another worker. */
void xp_pool_remove(struct xp_pool *pool, const struct xp_live_domain *domain);

/** The image of a worker that has yet to say if it matches, or once stopped, to leave; or NULL. */
const char *xp_pool_awaited(const struct xp_pool *pool);
/** Continue any worker that a signal has stopped. */
void xp_pool_continue(const struct xp_pool *pool);
/** End those that are not needed. Call about once a second. */
void xp_pool_tick(struct xp_pool *pool);

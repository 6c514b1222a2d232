// SPDX-License-Identifier: GPL-3.0-or-later
// A session's guests that may be looked into: which is looked at when, and what waits for that.
#pragma once

#include "coordinator/passive/pool.h"

struct xp_guests;

/** Call this early: a guest is busy if it runs between now and the first update. */
struct xp_guests *xp_guests_new(const struct xp_host *host);
/** The arguments must outlive @guests. */
void xp_guests_connect(struct xp_guests *guests, struct xp_source *source,
                       struct xp_domains *domains, struct xp_router *router, struct xp_pool *pool);
/** Close the peers first. */
void xp_guests_drop(struct xp_guests **guests);

/** Record the fingerprint of a listed guest's kernel, and name a passive guest. */
void xp_guests_domain_started(struct xp_guests *guests, struct xp_live_domain *domain);
void xp_guests_domain_ended(struct xp_guests *guests, struct xp_live_domain *domain);
void xp_guests_domain_expired(struct xp_guests *guests, const struct xp_live_domain *domain);
/** Name the samples that no agent names, from now on. Later calls cost little. */
void xp_guests_name(struct xp_guests *guests, struct xp_live_domain *domain);
/** Too many samples are held: release the guest that has most. False if its look has to wait. */
bool xp_guests_stop_holding(struct xp_guests *guests);

/** Begin the looks that are due, a few at a time. Call after each wakeup. */
void xp_guests_update(struct xp_guests *guests);
/** Call about once a second. */
void xp_guests_tick(struct xp_guests *guests);

/**
 * A guest to wait for, or NULL. Before sampling, it is one with an image to check, or for a few
 * seconds a busy one. After it, it is one whose worker may still send names.
 */
const struct xp_live_domain *xp_guests_awaited(const struct xp_guests *guests);
/** Whether first looks are still under way, shortly after the session's start. */
bool xp_guests_are_starting(const struct xp_guests *guests);
bool xp_guests_have_workers(const struct xp_guests *guests);
/** Continue any worker that a signal has stopped. */
void xp_guests_continue(const struct xp_guests *guests);

/** Sampling has stopped: take a last look at the guests that samples wait for, and at no others. */
void xp_guests_finish(struct xp_guests *guests);
/** Tell the workers to leave, and write unnamed what is still held. The pool must have stopped. */
void xp_guests_stop(struct xp_guests *guests);

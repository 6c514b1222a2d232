// SPDX-License-Identifier: GPL-3.0-or-later
// Flow control: the memory and the time that one peer can cost us. A tick is about a second.
#pragma once

#include "lib/util/base.h"

#define XP_KIB ((size_t)1024)
#define XP_MIB (1024 * XP_KIB)

// The bytes that may wait for one guest, and for all of them.
#define XP_MAX_BACKLOG (16 * XP_MIB)
#define XP_POOLED_BACKLOG (48 * XP_MIB)
#define XP_OWN_BACKLOG (64 * XP_KIB)
// Our children have a pool of their own, as sampling does not wait for them to read their symbols.
#define XP_CHILDRENS_BACKLOG (128 * XP_MIB)
#define XP_MAX_WORKERS_BACKLOG (64 * XP_MIB) // of those, for one that a guest can slow down
// A peer earns the bytes that it may send, so it cannot keep us busy by itself.
#define XP_CREDIT_PER_QUESTION (16 * XP_KIB)
#define XP_CREDIT_PER_TICK (64 * XP_KIB)
#define XP_CREDIT_PER_SURVEYED_MS 256 // in which threads were blocked
#define XP_MAX_CREDIT (16 * XP_MIB)
#define XP_IDLE_WAKEUPS_PER_TICK 500
#define XP_TIME_REQUESTS_PER_TICK 100

/** All zeros allows nothing until the first refill. */
struct xp_quota {
	size_t credit;
	uint32_t idle_wakeups; // since the peer last took or answered a question
	uint32_t time_requests;
};

static inline void xp_quota_earn(struct xp_quota *quota, size_t bytes)
{
	quota->credit = XP_MIN(quota->credit + bytes, XP_MAX_CREDIT);
}

/** False if the peer has sent more than it had earned. */
static inline bool xp_quota_spend(struct xp_quota *quota, size_t bytes)
{
	if (bytes > quota->credit)
		return false;
	quota->credit -= bytes;
	return true;
}

/** Call once a tick. */
static inline void xp_quota_refill(struct xp_quota *quota)
{
	xp_quota_earn(quota, XP_CREDIT_PER_TICK);
	quota->idle_wakeups = quota->time_requests = 0;
}

static inline bool xp_quota_may_wake_us(const struct xp_quota *quota)
{
	return quota->idle_wakeups < XP_IDLE_WAKEUPS_PER_TICK;
}

static inline bool xp_quota_take_time_request(struct xp_quota *quota)
{
	return ++quota->time_requests <= XP_TIME_REQUESTS_PER_TICK;
}

/** Any guest may borrow from a pool, and when that is spent each still has its own share. */
static inline bool xp_guest_backlog_is_full(size_t own, size_t of_all)
{
	return own > (of_all < XP_POOLED_BACKLOG ? XP_MAX_BACKLOG : XP_OWN_BACKLOG);
}

/**
 * @pending is the part of @own that answers, and so credit, will be needed for. When the pool is
 * spent, each of the @nr_peers still has an equal part of as much again.
 */
static inline bool xp_child_backlog_is_full(size_t own, size_t pending, size_t of_all,
                                            size_t nr_peers)
{
	return pending > XP_MAX_BACKLOG ||
	       (of_all > XP_CHILDRENS_BACKLOG && own > XP_CHILDRENS_BACKLOG / nr_peers);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// What this folder keeps of each peer, and of them all.
#pragma once

#include "coordinator/blocked/surveys.h"
#include "coordinator/peers/definitions.h"
#include "coordinator/peers/pending_samples.h"
#include "coordinator/peers/quota.h"
#include "coordinator/peers/transport.h"
#include "coordinator/sources/source.h"

// For so long after a sealed guest starts a thread, it is drained promptly.
#define XP_NEW_THREAD_NS (1500 * XP_NS_PER_MS)

struct xp_peers {
	struct xp_source *source;
	struct xp_sites *sites;
	struct xp_sink *sink;
	xp_unanswered_fn *unanswered;
	void *context;

	uint64_t now_ns;          // monotonic, as of the last xp_peers_serve() or xp_peers_tick()
	uint64_t prompt_until_ns; // the latest of any peer's
	bool is_patient;
	// In bytes, as of xp_peers_prepare() and the questions since.
	size_t guests_backlog, childrens_backlog;
	XP_ARRAY(struct xp_peer *) all;
};

struct xp_peer {
	struct xp_peers *peers;
	const struct xp_peer_ops *ops;
	void *owner;
	struct xp_transport transport;
	struct xp_pending_samples pending;
	struct xp_definitions definitions;
	struct xp_quota quota;
	struct xp_surveys surveys;
	uint32_t survey_effort;
	uint64_t last_id;
	uint64_t text_start, text_end;
	uint32_t domain_id;  // of the last question
	uint64_t nr_skipped; // samples that it was too far behind to be asked about
	size_t *pool;        // one of the two backlogs of all peers
	size_t peak_backlog; // in this tick
	uint64_t timeout_ns, answered_ns, stopped_ns;
	uint64_t prompt_until_ns, next_new_code_ns;
	bool has_greeted, is_stalled, is_notified;
	bool has_driver, marks_processes;
};

static inline const struct xp_pending_sample *xp_peer_oldest(const struct xp_peer *peer)
{
	return xp_pending_oldest(&peer->pending);
}

static inline size_t xp_peer_backlog(const struct xp_peer *peer)
{
	return xp_transport_backlog(&peer->transport) + xp_pending_size(&peer->pending);
}

static inline void xp_peer_give_up_oldest(struct xp_peer *peer)
{
	peer->peers->unanswered(peer->peers->context, peer, &xp_peer_oldest(peer)->unwound);
	xp_pending_pop(&peer->pending);
}

/** Drain and ask promptly for at least @ns from now. */
static inline void xp_peer_hurry(struct xp_peer *peer, uint64_t ns)
{
	struct xp_peers *peers = peer->peers;

	peer->prompt_until_ns = XP_MAX(peer->prompt_until_ns, peers->now_ns + ns);
	peers->prompt_until_ns = XP_MAX(peers->prompt_until_ns, peer->prompt_until_ns);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// When each peer is written to, read from, and given up on.
#include "coordinator/peers/peers.h"

#include "coordinator/peers/messages.h"
#include "coordinator/peers/state.h"

static bool is_overdue_to_leave(const struct xp_peer *peer, uint64_t now)
{
	// Once all is answered, it needs only a moment to read STOP.
	if (!xp_peer_oldest(peer) && !peer->ops->is_child)
		return now - peer->answered_ns > XP_NS_PER_S;
	return now - peer->answered_ns > peer->timeout_ns / 2 ||
	       now - peer->stopped_ns > peer->timeout_ns;
}

/** Each peer in turn could keep the pool's worth of memory; but new pages are slow in a PV dom0. */
static void release_if_oversized(struct xp_wire *wire, size_t peak)
{
	if (!xp_wire_size(wire) &&
	    wire->bytes.capacity > 8 * XP_MAX(peak, XP_TRANSPORT_BATCH_BYTES / 2))
		xp_wire_clear(wire);
}

static void tick(struct xp_peer *peer, uint64_t now)
{
	xp_quota_refill(&peer->quota);
	release_if_oversized(&peer->transport.out, peer->peak_backlog);
	release_if_oversized(&peer->pending.bytes, peer->peak_backlog);
	peer->peak_backlog = 0;
	xp_batches_tick(&peer->transport.batches);
	peer->transport.is_due = true;
	// With no driver an agent asks the time, and its answers must not wait for our next tick.
	peer->transport.is_urgent |= !peer->has_driver;
	while (xp_peer_oldest(peer) && now - xp_peer_oldest(peer)->asked_ns > peer->timeout_ns) {
		xp_peer_give_up_oldest(peer);
		peer->is_stalled = now - peer->answered_ns > peer->timeout_ns;
	}
	if (peer->stopped_ns && is_overdue_to_leave(peer, now))
		xp_peer_close(peer, NULL);
}

struct xp_peers *xp_peers_new(struct xp_source *source, struct xp_sites *sites,
                              xp_unanswered_fn *unanswered, void *context)
{
	struct xp_peers *peers = xp_alloc(1, sizeof(*peers));

	*peers = (struct xp_peers){
		.source = source,
		.sites = sites,
		.sink = xp_sites_sink(sites),
		.unanswered = unanswered,
		.context = context,
		.now_ns = xp_monotonic_ns(),
	};
	return peers;
}

void xp_peers_drop(struct xp_peers **peers)
{
	if (*peers)
		free((*peers)->all.items);
	free(XP_TAKE(*peers));
}

size_t xp_peers_count(const struct xp_peers *peers)
{
	return peers->all.count;
}

bool xp_peers_are_prompt(const struct xp_peers *peers)
{
	return peers->now_ns < peers->prompt_until_ns;
}

bool xp_peers_miss_new_processes(const struct xp_peers *peers)
{
	for (size_t i = 0; i < peers->all.count; i++)
		if (peers->all.items[i]->ops->report && !peers->all.items[i]->marks_processes)
			return true;
	return false;
}

void xp_peers_set_patient(struct xp_peers *peers, bool is_patient)
{
	peers->is_patient = is_patient;
}

void xp_peers_close(struct xp_peers *peers)
{
	while (peers->all.count)
		xp_peer_close(peers->all.items[0], NULL);
}

void xp_peers_prepare(struct xp_peers *peers, struct pollfd *fds)
{
	peers->guests_backlog = peers->childrens_backlog = 0;
	for (size_t i = 0; i < peers->all.count; i++) {
		struct xp_peer *peer = peers->all.items[i];
		const size_t before = xp_transport_unsent(&peer->transport);

		peer->transport.is_urgent |= !xp_transport_is_shared(&peer->transport) &&
		                             !(peers->is_patient && peer->ops->is_child);
		xp_transport_flush(&peer->transport);
		const size_t unsent = xp_transport_unsent(&peer->transport);

		*peer->pool += xp_peer_backlog(peer);
		if (unsent < before && xp_peer_oldest(peer))
			peer->quota.idle_wakeups = 0;
		fds[i] = (struct pollfd){
			.fd = xp_quota_may_wake_us(&peer->quota) ? peer->transport.channel.fd : -1,
			.events = POLLIN | (unsent && peer->transport.is_urgent ? POLLOUT : 0),
		};
	}
}

void xp_peers_serve(struct xp_peers *peers, const struct pollfd *fds, size_t count)
{
	peers->now_ns = xp_monotonic_ns();
	// Backwards, because closing a peer moves the last one into its place. Its owner may
	// close another.
	for (size_t i = count; i--; i = XP_MIN(i, peers->all.count)) {
		struct xp_peer *peer = peers->all.items[i];

		if ((fds && fds[i].revents) ||
		    (peer->is_notified && xp_quota_may_wake_us(&peer->quota)))
			xp_peer_receive(peer);
	}
}

void xp_peers_mark_notified(struct xp_peers *peers)
{
	for (size_t i = 0; i < peers->all.count; i++)
		peers->all.items[i]->is_notified |=
			xp_transport_is_shared(&peers->all.items[i]->transport);
}

void xp_peers_wake(struct xp_peers *peers)
{
	for (size_t i = 0; i < peers->all.count; i++)
		peers->all.items[i]->transport.is_urgent = true;
}

void xp_peers_tick(struct xp_peers *peers)
{
	// An agent notifies nobody of routine answers, or when it is killed.
	xp_peers_mark_notified(peers);
	xp_peers_serve(peers, NULL, peers->all.count);
	for (size_t i = peers->all.count; i--; i = XP_MIN(i, peers->all.count))
		tick(peers->all.items[i], peers->now_ns);
}

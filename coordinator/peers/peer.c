// SPDX-License-Identifier: GPL-3.0-or-later
// What we send to one agent or worker.
#include "coordinator/peers/peer.h"

#include <glib.h>
#include <string.h>

#include "coordinator/peers/state.h"

// How long a sample waits for a guest, and for a child of ours.
#define GUEST_TIMEOUT_NS (10 * XP_NS_PER_S)
#define CHILD_TIMEOUT_NS (120 * XP_NS_PER_S)

struct xp_peer *xp_peer_open(struct xp_peers *peers, struct xp_channel channel,
                             const struct xp_peer_ops *ops, void *owner)
{
	struct xp_peer *peer = xp_alloc(1, sizeof(*peer));

	*peer = (struct xp_peer){
		.peers = peers,
		.ops = ops,
		.owner = owner,
		.transport.channel = channel,
		.pool = ops->is_child ? &peers->childrens_backlog : &peers->guests_backlog,
		.timeout_ns = ops->is_child ? CHILD_TIMEOUT_NS : GUEST_TIMEOUT_NS,
	};
	peer->is_notified = xp_transport_is_shared(&peer->transport);
	xp_quota_refill(&peer->quota);
	XP_PUSH(&peers->all, peer);
	return peer;
}

void xp_peer_close(struct xp_peer *peer, const struct xp_error *why)
{
	struct xp_peers *peers = peer->peers;

	xp_transport_close(&peer->transport);
	// First, since its owner may start another peer for the pending samples.
	peer->ops->closed(peer->owner, why);
	while (xp_peer_oldest(peer))
		xp_peer_give_up_oldest(peer);

	for (size_t i = 0; i < peers->all.count; i++)
		if (peers->all.items[i] == peer)
			peers->all.items[i] = peers->all.items[--peers->all.count];
	xp_wire_clear(&peer->pending.bytes);
	xp_definitions_clear(&peer->definitions);
	free(peer);
}

void xp_peer_mark_notified(struct xp_peer *peer)
{
	peer->is_notified = true;
}

void xp_peer_start(struct xp_peer *peer, const char *name)
{
	struct xp_source *source = peer->peers->source;
	struct xenprof_start start = {
		.time_ns = source->ops->now(source),
		.stacks = source->sees.stacks,
		.nr_events = source->nr_events,
	};

	g_strlcpy(start.domain, name, sizeof(start.domain));
	g_strlcpy(start.source, source->name, sizeof(start.source));
	for (uint32_t i = 0; i < source->nr_events; i++) {
		g_strlcpy(start.events[i].name, source->events[i].name, XENPROF_NAME_BYTES);
		start.events[i].period = source->events[i].period;
		start.events[i].period_ns = source->events[i].period_ns;
	}
	xp_transport_send(&peer->transport, XENPROF_MSG_START, &start, sizeof(start), NULL, 0);
	if (start.stacks && xp_transport_is_shared(&peer->transport))
		xp_transport_send(&peer->transport, XENPROF_MSG_CHANGES, NULL, 0, NULL, 0);
}

void xp_peer_bind(struct xp_peer *peer, const struct xp_domain_info *domain)
{
	const struct xenprof_bind bind = { .domain = domain->id };

	xp_transport_send(&peer->transport, XENPROF_MSG_BIND, &bind, sizeof(bind), &domain->kernel,
	                  sizeof(domain->kernel));
}

void xp_peer_set_kernel_text(struct xp_peer *peer, uint64_t start, uint64_t end)
{
	peer->text_start = start;
	peer->text_end = end;
}

void xp_peer_set_marks_processes(struct xp_peer *peer, bool is_so)
{
	peer->marks_processes = is_so;
}

void xp_peer_name_image(struct xp_peer *peer, const char *path)
{
	xp_transport_send(&peer->transport, XENPROF_MSG_IMAGE, path, strlen(path), NULL, 0);
}

void xp_peer_order_surveys(struct xp_peer *peer, const struct xp_domain_info *domain,
                           uint32_t effort)
{
	struct xp_source *source = peer->peers->source;
	const struct xenprof_survey_order order = { .time_ns = source->ops->now(source),
		                                    .effort = effort };

	if (peer->stopped_ns || (!effort && !peer->surveys.domain_id))
		return;
	if (effort) {
		peer->surveys.domain_id = domain->id;
		peer->surveys.ordered_ns = order.time_ns;
		peer->surveys.min_gap_ns = XENPROF_MIN_SURVEY_NS / effort / 2;
		peer->surveys.ordered_monotonic_ns = xp_monotonic_ns();
	}
	peer->survey_effort = effort;
	xp_transport_send(&peer->transport, XENPROF_MSG_SURVEY, &order, sizeof(order), NULL, 0);
}

bool xp_peer_knows_waits(const struct xp_peer *peer)
{
	return peer->surveys.is_acknowledged;
}

static bool is_behind(const struct xp_peer *peer)
{
	// Skip samples well before they would time out, so that later ones are answered in time.
	if (xp_peer_oldest(peer) &&
	    peer->peers->now_ns - xp_peer_oldest(peer)->asked_ns > peer->timeout_ns / 2)
		return true;
	if (peer->ops->report && xp_peer_backlog(peer) > XP_MAX_WORKERS_BACKLOG)
		return true;
	if (peer->ops->is_child)
		return xp_child_backlog_is_full(xp_peer_backlog(peer),
		                                xp_pending_size(&peer->pending), *peer->pool,
		                                peer->peers->all.count);
	return xp_guest_backlog_is_full(xp_peer_backlog(peer), *peer->pool);
}

/** A sealed guest's mappings can be read only while their process lives. */
static bool may_be_of_young_process(struct xp_peer *peer, const struct xenprof_capture *capture)
{
	if (capture->flags & XENPROF_CAPTURE_NEW)
		xp_peer_hurry(peer, XP_NEW_THREAD_NS);
	return peer->peers->now_ns < peer->prompt_until_ns || !peer->marks_processes ||
	       !(capture->flags & XENPROF_CAPTURE_WORDS);
}

bool xp_peer_ask(struct xp_peer *peer, const struct xp_unwound *unwound,
                 const struct xenprof_capture *capture, enum xp_question_kind kind)
{
	const struct xenprof_sample *sample = &unwound->sample;

	if (peer->stopped_ns || is_behind(peer)) {
		peer->nr_skipped += !XENPROF_CAUSE_IS_OFF_CPU(sample->cause.kind);
		return false;
	}
	// Field by field: the peer gets nothing of Xen's, not even the physical CPU.
	const struct xenprof_question question = {
		.id = ++peer->last_id,
		.time_ns = sample->time_ns,
		.ip = sample->layer == XENPROF_LAYER_XEN ? 0 : sample->ip,
		.address_space = sample->address_space,
		.vcpu = sample->vcpu,
		.weight = sample->weight,
		.layer = sample->layer,
		.event = sample->event,
		.cause = sample->cause,
		.domain = peer->ops->bound ? unwound->domain->info.id : 0,
	};
	const size_t before = xp_peer_backlog(peer);
	struct xp_pending_sample *pending = xp_pending_push(&peer->pending, unwound);

	peer->domain_id = unwound->domain->info.id;
	pending->id = question.id;
	pending->asked_ns = peer->peers->now_ns;
	pending->kind = kind;
	if (kind == XP_QUESTION_FLAT && peer->ops->report &&
	    (sample->ip < peer->text_start || sample->ip >= peer->text_end))
		pending->kind = XP_QUESTION_FULL;
	xp_transport_send_question(&peer->transport, &question, capture);
	if (peer->ops->report && capture && may_be_of_young_process(peer, capture))
		peer->transport.is_urgent = true;
	peer->peak_backlog = XP_MAX(peer->peak_backlog, xp_peer_backlog(peer));
	*peer->pool += xp_peer_backlog(peer) - before;
	xp_quota_earn(&peer->quota, XP_CREDIT_PER_QUESTION);
	return true;
}

bool xp_peer_send_records(struct xp_peer *peer, const struct xenprof_records *head,
                          const void *records, size_t size)
{
	// They go on well after questions are skipped, as a gap in them costs more names.
	if (peer->stopped_ns || xp_peer_backlog(peer) > XP_CHILDRENS_BACKLOG + XP_MAX_BACKLOG)
		return false;
	xp_transport_send(&peer->transport, XENPROF_MSG_RECORDS, head, sizeof(*head), records,
	                  size);
	return true;
}

void xp_peer_stop(struct xp_peer *peer, uint64_t time_ns, uint64_t running_ns)
{
	const struct xenprof_stop stop = {
		.time_ns = time_ns,
		.running_ns = running_ns,
		.unsent = peer->nr_skipped,
	};

	xp_transport_send(&peer->transport, XENPROF_MSG_STOP, &stop, sizeof(stop), NULL, 0);
	peer->stopped_ns = peer->answered_ns = xp_monotonic_ns();
	if ((!peer->has_greeted && !xp_peer_oldest(peer)) || peer->is_stalled)
		xp_peer_close(peer, NULL);
}

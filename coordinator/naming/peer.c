// SPDX-License-Identifier: GPL-3.0-or-later
// The protocol with one agent or worker, which is trusted with nothing but names.
#include "coordinator/naming/peer.h"

#include <glib.h>
#include <string.h>

#include "coordinator/blocked/surveys.h"
#include "coordinator/naming/definitions.h"
#include "coordinator/naming/quota.h"
#include "coordinator/naming/transport.h"
#include "lib/arch/registry.h"

// How long a sample waits for a guest, and for a child of ours.
#define GUEST_TIMEOUT_NS (10 * XP_NS_PER_S)
#define CHILD_TIMEOUT_NS (120 * XP_NS_PER_S)
#define NEW_THREAD_NS (1500 * XP_NS_PER_MS)
#define NEW_CODE_NS (5 * XP_NS_PER_S)
#define NEW_CODE_PAUSE_NS (60 * XP_NS_PER_S)

struct xp_peers {
	struct xp_source *source;
	struct xp_sites *sites;
	struct xp_sink *sink;
	xp_unanswered_fn *unanswered;
	void *context;

	uint64_t now_ns;          // monotonic, as of the last xp_peers_serve() or xp_peers_tick()
	uint64_t prompt_until_ns; // the latest of any peer's
	bool is_patient;
	size_t guests_backlog,
		childrens_backlog; // bytes, as of xp_peers_prepare() and the questions since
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

static const struct xp_pending_sample *oldest(const struct xp_peer *peer)
{
	return xp_pending_oldest(&peer->pending);
}

static size_t backlog(const struct xp_peer *peer)
{
	return xp_transport_backlog(&peer->transport) + xp_pending_size(&peer->pending);
}

static void give_up_oldest(struct xp_peer *peer)
{
	peer->peers->unanswered(peer->peers->context, peer, &oldest(peer)->unwound);
	xp_pending_pop(&peer->pending);
}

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
	while (oldest(peer))
		give_up_oldest(peer);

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
	if (oldest(peer) && peer->peers->now_ns - oldest(peer)->asked_ns > peer->timeout_ns / 2)
		return true;
	if (peer->ops->report && backlog(peer) > XP_MAX_WORKERS_BACKLOG)
		return true;
	if (peer->ops->is_child)
		return xp_child_backlog_is_full(backlog(peer), xp_pending_size(&peer->pending),
		                                *peer->pool, peer->peers->all.count);
	return xp_guest_backlog_is_full(backlog(peer), *peer->pool);
}

/** Drain and ask promptly for at least @ns from now. */
static void hurry(struct xp_peer *peer, uint64_t ns)
{
	struct xp_peers *peers = peer->peers;

	peer->prompt_until_ns = XP_MAX(peer->prompt_until_ns, peers->now_ns + ns);
	peers->prompt_until_ns = XP_MAX(peers->prompt_until_ns, peer->prompt_until_ns);
}

/**
 * A new module or BPF program has no name at first, and loses that of its last batch if it goes
 * soon. Code that is never named must not keep the host busy.
 */
static void notice_new_code(struct xp_peer *peer, const struct xenprof_sample *sample,
                            uint32_t leaf)
{
	if (sample->layer != XENPROF_LAYER_KERNEL || sample->ip < xp_host_arch->modules_start ||
	    peer->definitions.frames.items[leaf - 1].frame.symbol ||
	    peer->peers->now_ns < peer->next_new_code_ns)
		return;
	peer->next_new_code_ns = peer->peers->now_ns + NEW_CODE_PAUSE_NS;
	hurry(peer, NEW_CODE_NS);
}

/** A sealed guest's mappings can be read only while their process lives. */
static bool may_be_of_young_process(struct xp_peer *peer, const struct xenprof_capture *capture)
{
	if (capture->flags & XENPROF_CAPTURE_NEW)
		hurry(peer, NEW_THREAD_NS);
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
	const size_t before = backlog(peer);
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
	peer->peak_backlog = XP_MAX(peer->peak_backlog, backlog(peer));
	*peer->pool += backlog(peer) - before;
	xp_quota_earn(&peer->quota, XP_CREDIT_PER_QUESTION);
	return true;
}

bool xp_peer_send_records(struct xp_peer *peer, const struct xenprof_records *head,
                          const void *records, size_t size)
{
	// They go on well after questions are skipped, as a gap in them costs more names.
	if (peer->stopped_ns || backlog(peer) > XP_CHILDRENS_BACKLOG + XP_MAX_BACKLOG)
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
	if ((!peer->has_greeted && !oldest(peer)) || peer->is_stalled)
		xp_peer_close(peer, NULL);
}

/** They become a site with no sample, within the domain's share of the sink. */
static struct xp_error *handle_late_names(struct xp_peer *peer, const struct xenprof_answer *answer,
                                          size_t count)
{
	struct xp_sink *sink = peer->peers->sink;
	struct xp_naming naming;

	// A resolver serves several domains.
	if (!peer->domain_id || peer->ops->bound ||
	    sink->ops->detail(sink, peer->domain_id) != XP_DETAIL_FULL)
		return NULL;
	XP_TRY(xp_definitions_name(&peer->definitions, sink, XP_DETAIL_FULL, answer, count,
	                           &naming));
	sink->ops->site(sink, &(struct xp_site){ .domain = peer->domain_id,
	                                         .thread = naming.thread,
	                                         .stack = naming.stack,
	                                         .weight = 1,
	                                         .layer = XENPROF_LAYER_USER });
	return NULL;
}

static struct xp_error *handle_answer(struct xp_peer *peer, const struct xp_message *message)
{
	const struct xenprof_answer *answer = message->body;
	const size_t frame_bytes = message->size - sizeof(*answer);
	struct xp_sink *sink = peer->peers->sink;

	if (message->size < sizeof(*answer) || frame_bytes % sizeof(uint32_t) ||
	    frame_bytes > XENPROF_MAX_FRAMES * sizeof(uint32_t) || answer->end >= XENPROF_NR_ENDS)
		return xp_error_new(XP_ERR_MALFORMED, "it sent a malformed answer");
	if (answer->id == XENPROF_SURVEY_ANSWER_ID && peer->surveys.domain_id)
		return xp_surveys_take_answer(&peer->surveys, sink, &peer->definitions, answer,
		                              frame_bytes / sizeof(uint32_t));
	if (answer->id > peer->last_id)
		return xp_error_new(XP_ERR_MALFORMED,
		                    "it answered for a sample that is not its own");
	if (!answer->id)
		return handle_late_names(peer, answer, frame_bytes / sizeof(uint32_t));

	xp_batches_answered(&peer->transport.batches, answer->id);
	while (oldest(peer) && oldest(peer)->id < answer->id)
		give_up_oldest(peer);
	const struct xp_pending_sample *pending = oldest(peer);
	struct xp_naming naming;

	if (!pending || pending->id != answer->id)
		return NULL; // too late
	XP_TRY(xp_definitions_name(&peer->definitions, sink,
	                           sink->ops->detail(sink, pending->unwound.domain->info.id),
	                           answer, frame_bytes / sizeof(uint32_t), &naming));
	if (peer->ops->report && frame_bytes && peer->peers->source->sees.stacks)
		notice_new_code(peer, &pending->unwound.sample, *(const uint32_t *)(answer + 1));
	if (pending->kind == XP_QUESTION_FALLBACK)
		naming.end = XENPROF_END_NO_ANSWER;
	if (answer->serves != XENPROF_UNKNOWN && peer->ops->serves &&
	    !XENPROF_CAUSE_IS_OFF_CPU(pending->unwound.sample.cause.kind))
		peer->ops->serves(peer->owner, answer->serves, &pending->unwound.sample, &naming);
	if (pending->kind == XP_QUESTION_FLAT && naming.stack)
		xp_sites_write_flat(peer->peers->sites, &pending->unwound, &naming);
	else
		xp_sites_write(peer->peers->sites, &pending->unwound, &naming);
	xp_pending_pop(&peer->pending);
	peer->answered_ns = peer->peers->now_ns;
	peer->is_stalled = false;
	return NULL;
}

static struct xp_error *handle_hello(struct xp_peer *peer, const struct xp_message *message)
{
	const struct xenprof_hello *hello = message->body;

	if (message->type != XENPROF_MSG_HELLO || message->size < sizeof(hello->version))
		return xp_error_new(XP_ERR_MALFORMED, "it did not begin with a greeting");
	if (hello->version != XENPROF_AGENT_VERSION)
		return xp_error_new(
			XP_ERR_MISMATCH,
			"it speaks version %u of the protocol, and we speak %u; install "
			"the same release on both sides",
			hello->version, XENPROF_AGENT_VERSION);
	if (message->size != sizeof(*hello) || hello->nr_context_pages > XENPROF_MAX_CONTEXT_PAGES)
		return xp_error_new(XP_ERR_MALFORMED, "it sent a malformed greeting");
	peer->has_greeted = true;
	peer->has_driver = hello->nr_context_pages && peer->peers->source->sees.current_task;
	return peer->ops->hello ? peer->ops->hello(peer->owner, hello) : NULL;
}

static void handle_time_request(struct xp_peer *peer)
{
	struct xp_source *source = peer->peers->source;

	if (!xp_quota_take_time_request(&peer->quota) || peer->stopped_ns ||
	    xp_transport_unsent(&peer->transport) >= XP_MAX_BACKLOG)
		return;
	const struct xenprof_time time = { .time_ns = source->ops->now(source) };

	xp_transport_send(&peer->transport, XENPROF_MSG_TIME, &time, sizeof(time), NULL, 0);
}

static struct xp_error *handle_bound(struct xp_peer *peer, const struct xp_message *message)
{
	const struct xenprof_bound *bound = message->body;
	XP_AUTO_FREE char *text =
		xp_format("%.*s", (int)(message->size - sizeof(*bound)), (const char *)(bound + 1));

	xp_quota_earn(&peer->quota, XP_CREDIT_PER_QUESTION);
	return peer->ops->bound(peer->owner, bound, text);
}

static struct xp_error *handle_survey(struct xp_peer *peer, const struct xp_message *message)
{
	const struct xenprof_survey *last = &peer->surveys.last;

	XP_TRY(xp_surveys_take(&peer->surveys, peer->peers->sink, message));
	if (last->nr_answers)
		xp_quota_earn(&peer->quota, (last->to_ns - last->from_ns) / XP_NS_PER_MS *
		                                    peer->survey_effort *
		                                    XP_CREDIT_PER_SURVEYED_MS);
	return NULL;
}

static struct xp_error *handle(struct xp_peer *peer, const struct xp_message *message)
{
	if (!peer->has_greeted)
		return handle_hello(peer, message);
	if (message->type == XENPROF_MSG_ANSWER)
		return handle_answer(peer, message);
	if (message->type == XENPROF_MSG_SURVEYED)
		return handle_survey(peer, message);
	if (message->type == XENPROF_MSG_ASK_TIME) {
		handle_time_request(peer);
		return NULL;
	}
	if (message->type == XENPROF_MSG_BOUND && peer->ops->bound &&
	    message->size >= sizeof(struct xenprof_bound))
		return handle_bound(peer, message);
	if (message->type == XENPROF_MSG_LOOKED && peer->ops->looked) {
		peer->ops->looked(peer->owner);
		return NULL;
	}
	if ((message->type == XENPROF_MSG_LOOKED || message->type == XENPROF_MSG_NOTE) &&
	    peer->ops->report)
		return peer->ops->report(peer->owner, message);
	if (message->type == XENPROF_MSG_TAKES_BATCHES && peer->ops->is_child) {
		peer->transport.may_open_batches = !peer->transport.batches.bytes;
		return NULL;
	}
	if (message->type == XENPROF_MSG_TAKES_CHANGES &&
	    xp_transport_is_shared(&peer->transport)) {
		peer->transport.windows = peer->transport.windows ?: xp_stack_windows_new();
		return NULL;
	}
	// Where captures mark new processes, this would add only old ones' threads and the
	// kernel's.
	if (message->type == XENPROF_MSG_THREAD && peer->ops->report && !peer->marks_processes)
		hurry(peer, NEW_THREAD_NS);
	return xp_definitions_add(&peer->definitions, message);
}

static struct xp_error *handle_all(struct xp_peer *peer)
{
	for (struct xp_message message;;) {
		struct xp_error *error =
			xp_wire_take(&peer->transport.in, XENPROF_MAX_ANSWER_BYTES, &message);

		if (error)
			return xp_error_wrap(error, "it broke the framing");
		if (!message.body)
			return NULL;
		XP_TRY(handle(peer, &message));
	}
}

/** Reads until nothing is left, as a guest notifies only after that. Credit bounds the work. */
static void receive(struct xp_peer *peer)
{
	const size_t pending = xp_pending_size(&peer->pending);
	XP_AUTO(xp_error) error = NULL;
	ssize_t size = 0;

	peer->is_notified = false;
	peer->quota.idle_wakeups++;
	while (!error && (size = xp_transport_receive(&peer->transport)) > 0)
		error = xp_quota_spend(&peer->quota, size)
		                ? handle_all(peer)
		                : xp_error_new(XP_ERR_LIMIT,
		                               "it sent far more than it was asked for");
	if (error || size < 0)
		xp_peer_close(peer, error);
	else if (xp_pending_size(&peer->pending) < pending)
		peer->quota.idle_wakeups = 0;
}

static bool is_overdue_to_leave(const struct xp_peer *peer, uint64_t now)
{
	// Once all is answered, it needs only a moment to read STOP.
	if (!oldest(peer) && !peer->ops->is_child)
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
	while (oldest(peer) && now - oldest(peer)->asked_ns > peer->timeout_ns) {
		give_up_oldest(peer);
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

		*peer->pool += backlog(peer);
		if (unsent < before && oldest(peer))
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
			receive(peer);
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

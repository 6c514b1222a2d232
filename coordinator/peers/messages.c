// SPDX-License-Identifier: GPL-3.0-or-later
// Checking each message of an agent or worker, and writing the samples that it answers for.
#include "coordinator/peers/messages.h"

#include "coordinator/peers/state.h"
#include "lib/arch/registry.h"

#define NEW_CODE_NS (5 * XP_NS_PER_S)
#define NEW_CODE_PAUSE_NS (60 * XP_NS_PER_S)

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
	xp_peer_hurry(peer, NEW_CODE_NS);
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
	while (xp_peer_oldest(peer) && xp_peer_oldest(peer)->id < answer->id)
		xp_peer_give_up_oldest(peer);
	const struct xp_pending_sample *pending = xp_peer_oldest(peer);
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
		xp_peer_hurry(peer, XP_NEW_THREAD_NS);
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
void xp_peer_receive(struct xp_peer *peer)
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

// SPDX-License-Identifier: GPL-3.0-or-later
// Checking the coordinator's messages, and answering them.
#include "domu-agent/session/exchange.h"

#include <string.h>
#include <unistd.h>

#include "domu-agent/blocked/threads.h"
#include "domu-agent/system/driver.h"
#include "lib/protocol/batches.h"

// Where Xen's clock cannot be read: a quick run of questions about the time, then one now and then.
#define FIRST_TIMES 8
#define TIME_INTERVAL_NS (200 * XP_NS_PER_MS)
#define TIME_TIMEOUT_NS (5 * XP_NS_PER_S)
// How much older than the last sample a later question may be.
#define DISORDER_NS (3 * XP_NS_PER_S)

/** A session of any length samples the agent too. */
static void read_own_symbols(struct xp_describer *describer, struct xp_description *scratch)
{
	const uint64_t now = xp_guest_now();
	const struct xp_user_context own = {
		.tasks = &describer->sideband->tasks,
		.binaries = describer->binaries,
		.process = xp_tasks_process(&describer->sideband->tasks, getpid()),
		.when = xp_time_exactly(now),
		.now = now,
	};

	xp_user_leaf(&own, (uintptr_t)read_own_symbols, scratch);
	xp_frame_ref_name(scratch->frames);
}

static uint64_t survey_now(void *context)
{
	const struct xp_exchange *exchange = context;
	const struct xp_guest_clock *clock = &exchange->describer.clock;

	return xp_guest_now() + (clock->is_set ? clock->xen_ns - xp_time_middle(clock->when)
	                                       : exchange->ordered_ns - exchange->ordered);
}

static void answer_survey(void *exchange, struct xp_description *thread)
{
	xp_description_answer(thread, XENPROF_SURVEY_ANSWER_ID,
	                      ((struct xp_exchange *)exchange)->answerer);
}

struct xp_error *xp_exchange_new(struct xp_live_kernel *kernel, const char *output,
                                 enum xp_sampler sampler, struct xp_exchange **out)
{
	XP_AUTO(xp_exchange) exchange = xp_alloc(1, sizeof(*exchange));
	struct xp_describer *describer = &exchange->describer;
	struct xenprof_hello hello = { .version = XENPROF_AGENT_VERSION };

	exchange->output = output;
	exchange->driver = sampler == XP_BY_XEN ? xp_driver_open(&hello) : -1;
	exchange->answerer = xp_answerer_new(&exchange->out);
	describer->kernel = kernel;
	describer->clock.is_own = sampler != XP_BY_XEN;
	if (sampler == XP_BY_PERF_FED)
		describer->sideband = xp_sideband_new_fed();
	else
		XP_TRY(xp_sideband_open(sampler == XP_BY_XEN && exchange->driver < 0,
		                        &describer->sideband));
	exchange->late_names = xp_late_names_new(&describer->sideband->tasks);
	describer->binaries = xp_binaries_new(&describer->sideband->tasks);
	exchange->threads = xp_local_threads_new(describer);
	exchange->survey = xp_survey_new(&(struct xp_survey_host){ .threads = exchange->threads,
	                                                           .out = &exchange->out,
	                                                           .context = exchange,
	                                                           .now = survey_now,
	                                                           .answer = answer_survey });
	xp_wire_put(&exchange->out, XENPROF_MSG_HELLO, &hello, sizeof(hello), NULL, 0);
	if (sampler != XP_BY_XEN)
		xp_wire_put(&exchange->out, XENPROF_MSG_TAKES_BATCHES, NULL, 0, NULL, 0);
	*out = XP_TAKE(exchange);
	return NULL;
}

void xp_exchange_prepare(struct xp_exchange *exchange)
{
	struct xp_describer *describer = &exchange->describer;

	// perf may never sample the kernel, whose symbols can then stay unread.
	if (describer->clock.is_own)
		return;
	xp_live_kernel_look(describer->kernel, false);
	read_own_symbols(describer, &exchange->description);
	if (!xp_driver_set_clock(exchange->driver, &describer->clock))
		xp_exchange_ask_time(exchange);
}

void xp_exchange_drop(struct xp_exchange **pointer)
{
	struct xp_exchange *exchange = XP_TAKE(*pointer);

	if (!exchange)
		return;
	xp_own_recording_drop(&exchange->recording);
	xp_late_names_drop(&exchange->late_names);
	xp_survey_drop(&exchange->survey);
	free(exchange->threads);
	free(exchange->windows);
	xp_sideband_drop(&exchange->describer.sideband);
	xp_binaries_drop(&exchange->describer.binaries);
	xp_answerer_drop(&exchange->answerer);
	xp_close(&exchange->driver);
	xp_wire_clear(&exchange->out);
	free(exchange);
}

void xp_exchange_ask_time(struct xp_exchange *exchange)
{
	const uint64_t now = xp_guest_now();

	if (exchange->asked && now - exchange->asked < TIME_TIMEOUT_NS)
		return;
	// A reply may be to the earlier question, so that one's time stays.
	exchange->asked = exchange->asked ?: now;
	xp_wire_put(&exchange->out, XENPROF_MSG_ASK_TIME, NULL, 0, NULL, 0);
}

struct xp_error *xp_exchange_finish(struct xp_exchange *exchange, const struct xenprof_stop *stop)
{
	XP_AUTO(xp_own_recording) recording = XP_TAKE(exchange->recording);

	return recording ? xp_own_recording_finish(recording, stop) : NULL;
}

static struct xp_error *malformed(const struct xp_message *message)
{
	return xp_error_remedy(xp_error_new(XP_ERR_MALFORMED,
	                                    "dom0 sent a bad message of type %u and %zu bytes",
	                                    message->type, message->size),
	                       "run the same release of xenprof in dom0 and here");
}

static struct xp_error *on_start(struct xp_exchange *exchange, const struct xp_message *message)
{
	struct xenprof_start *start = &exchange->start;

	if (message->size < sizeof(*start) || exchange->has_started)
		return malformed(message);
	memcpy(start, message->body, sizeof(*start));
	if (start->nr_events > XENPROF_MAX_EVENTS)
		return malformed(message);
	start->domain[XENPROF_NAME_BYTES - 1] = start->source[XENPROF_NAME_BYTES - 1] = '\0';
	for (size_t i = 0; i < XENPROF_MAX_EVENTS; i++)
		start->events[i].name[XENPROF_NAME_BYTES - 1] = '\0';
	exchange->has_started = true;
	exchange->describer.stacks = start->stacks;
	if (start->stacks && !exchange->describer.clock.is_own)
		xp_live_kernel_look(exchange->describer.kernel, true);
	if (exchange->is_local)
		xp_wire_put(&exchange->out, XENPROF_MSG_LOOKED, NULL, 0, NULL, 0);
	if (!exchange->output)
		return NULL;
	return xp_own_recording_start(exchange->output, start, exchange->driver >= 0,
	                              &exchange->recording);
}

static struct xp_error *on_sample(struct xp_exchange *exchange, const struct xp_message *message)
{
	const struct xenprof_question *question = message->body;
	const struct xenprof_capture *capture = xp_capture_of(message);

	if (!exchange->has_started || message->size < sizeof(*question) ||
	    question->layer > XENPROF_LAYER_USER || question->event >= exchange->start.nr_events ||
	    (!capture && message->size > sizeof(*question)))
		return malformed(message);
	xp_describe(&exchange->describer, question, capture, &exchange->description);
	xp_description_answer(&exchange->description, question->id, exchange->answerer);
	if (exchange->description.has_thread && exchange->description.tid)
		xp_threads_hint(exchange->threads, exchange->description.tid);
	if (exchange->recording && !XENPROF_CAUSE_IS_OFF_CPU(question->cause.kind))
		xp_own_recording_add(exchange->recording, question, &exchange->description);
	return NULL;
}

static struct xp_error *on_changes(struct xp_exchange *exchange, const struct xp_message *message)
{
	struct xp_message sample = *message;

	if (!message->size && !exchange->windows) {
		exchange->windows = xp_stack_windows_new();
		xp_wire_put(&exchange->out, XENPROF_MSG_TAKES_CHANGES, NULL, 0, NULL, 0);
		return NULL;
	}
	if (!exchange->windows || !xp_stack_changes_apply(exchange->windows, &sample))
		return malformed(message);
	return on_sample(exchange, &sample);
}

static struct xp_error *on_batch(struct xp_exchange *exchange, const struct xp_message *message)
{
	const struct xenprof_batch *batch = xp_batch_of(message);
	struct xp_message sample;

	if (!batch || !exchange->batches)
		return malformed(message);
	for (size_t at = 0; at < batch->size; at += xp_message_span(&sample)) {
		XP_TRY(xp_message_parse(exchange->batches + batch->offset + at, batch->size - at,
		                        XENPROF_MAX_QUESTION_BYTES, &sample));
		if (!sample.body || sample.type != XENPROF_MSG_SAMPLE)
			return malformed(message);
		XP_TRY(on_sample(exchange, &sample));
	}
	return NULL;
}

static struct xp_error *on_time(struct xp_exchange *exchange, const struct xp_message *message,
                                uint64_t arrived)
{
	const struct xenprof_time *time = message->body;

	if (message->size < sizeof(*time))
		return malformed(message);
	if (exchange->asked)
		xp_guest_clock_observe(
			&exchange->describer.clock, time->time_ns,
			(struct xp_time_bounds){ .earliest = exchange->asked, .latest = arrived });
	exchange->asked = 0;
	exchange->answered = arrived;
	exchange->nr_times++;
	return NULL;
}

static struct xp_error *on_survey(struct xp_exchange *exchange, const struct xp_message *message,
                                  uint64_t arrived)
{
	const struct xenprof_survey_order *order = message->body;

	if (message->size < sizeof(*order))
		return malformed(message);
	exchange->ordered_ns = order->time_ns;
	exchange->ordered = arrived;
	xp_survey_order(exchange->survey, order->effort);
	return NULL;
}

static struct xp_error *on_records(struct xp_exchange *exchange, const struct xp_message *message)
{
	struct xp_sideband *sideband = exchange->describer.sideband;
	const struct xenprof_records *head = message->body;

	if (message->size < sizeof(*head) || !xp_sideband_is_fed(sideband) ||
	    !xp_sideband_feed(sideband, head, message->size - sizeof(*head)))
		return malformed(message);
	return NULL;
}

static struct xp_error *handle(struct xp_exchange *exchange, const struct xp_message *message,
                               uint64_t arrived)
{
	switch (message->type) {
	case XENPROF_MSG_START:
		return on_start(exchange, message);
	case XENPROF_MSG_SAMPLE:
		return on_sample(exchange, message);
	case XENPROF_MSG_CHANGES:
		return on_changes(exchange, message);
	case XENPROF_MSG_BATCH:
		return on_batch(exchange, message);
	case XENPROF_MSG_RECORDS:
		return on_records(exchange, message);
	case XENPROF_MSG_TIME:
		return on_time(exchange, message, arrived);
	case XENPROF_MSG_SURVEY:
		return on_survey(exchange, message, arrived);
	case XENPROF_MSG_STOP:
		if (message->size < sizeof(struct xenprof_stop))
			return malformed(message);
		exchange->has_stopped = true;
		xp_survey_order(exchange->survey, 0);
		xp_late_names_send(exchange->late_names, true, exchange->answerer,
		                   exchange->recording);
		return xp_exchange_finish(exchange, message->body);
	default: // from a later version
		return NULL;
	}
}

struct xp_error *xp_exchange_run(struct xp_exchange *exchange, const void *bytes, size_t size,
                                 size_t *used)
{
	struct xp_describer *describer = &exchange->describer;
	const uint64_t arrived = xp_guest_now();
	const uint64_t horizon =
		XP_MAX(describer->latest + XP_HISTORY_NS - DISORDER_NS, arrived) - XP_HISTORY_NS;
	const bool has_clock = describer->clock.is_own ||
	                       (size && xp_driver_set_clock(exchange->driver, &describer->clock));

	xp_sideband_update(describer->sideband, (int64_t)horizon < 0 ? 0 : horizon);
	for (*used = 0; *used < size && !exchange->has_stopped;) {
		struct xp_message message;

		XP_TRY(xp_message_parse((const char *)bytes + *used, size - *used,
		                        XENPROF_MAX_QUESTION_BYTES, &message));
		if (!message.body)
			break;
		*used += xp_message_span(&message);
		XP_TRY(handle(exchange, &message, arrived));
	}
	xp_late_names_send(exchange->late_names, false, exchange->answerer, exchange->recording);
	xp_binaries_release(describer->binaries, arrived);
	if (size && !has_clock && !exchange->has_stopped &&
	    (exchange->nr_times < FIRST_TIMES || arrived - exchange->answered > TIME_INTERVAL_NS))
		xp_exchange_ask_time(exchange);
	return exchange->recording ? xp_own_recording_flush(exchange->recording) : NULL;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// The strings, frames and threads that one peer has defined. No id in them can be trusted.
#include "coordinator/peers/definitions.h"

#include <string.h>

static struct xp_error *bad(const char *what)
{
	return xp_error_new(XP_ERR_MALFORMED, "it sent %s", what);
}

static struct xp_error *add_string(struct xp_definitions *definitions,
                                   const struct xp_message *message)
{
	if (message->size > XENPROF_MAX_STRING_BYTES || memchr(message->body, 0, message->size))
		return bad("a malformed string");
	if (definitions->text.count + message->size > XENPROF_MAX_ALL_STRING_BYTES ||
	    definitions->strings.count == XENPROF_MAX_DEFINITIONS)
		return bad("too many strings");
	if (message->size)
		memcpy(XP_EXTEND(&definitions->text, message->size), message->body, message->size);
	XP_PUSH(&definitions->strings,
	        (struct xp_defined_string){ .end = definitions->text.count });
	return NULL;
}

static struct xp_error *add_frame(struct xp_definitions *definitions,
                                  const struct xp_message *message)
{
	const struct xenprof_frame *frame = message->body;
	const size_t strings = definitions->strings.count;

	if (message->size != sizeof(*frame) || frame->image > strings ||
	    frame->build_id > strings || frame->symbol > strings ||
	    (frame->layer != XENPROF_LAYER_KERNEL && frame->layer != XENPROF_LAYER_USER))
		return bad("a malformed frame");
	if (definitions->frames.count == XENPROF_MAX_DEFINITIONS)
		return bad("too many frames");
	XP_PUSH(&definitions->frames, (struct xp_defined_frame){ .frame = *frame });
	return NULL;
}

static struct xp_error *add_thread(struct xp_definitions *definitions,
                                   const struct xp_message *message)
{
	const struct xenprof_thread *thread = message->body;
	const size_t strings = definitions->strings.count;

	if (message->size != sizeof(*thread) || thread->process_name > strings ||
	    thread->thread_name > strings || thread->cgroup > strings)
		return bad("a malformed thread");
	if (definitions->threads.count == XENPROF_MAX_DEFINITIONS)
		return bad("too many threads");
	XP_PUSH(&definitions->threads, (struct xp_defined_thread){ .thread = *thread });
	return NULL;
}

struct xp_error *xp_definitions_add(struct xp_definitions *definitions,
                                    const struct xp_message *message)
{
	switch (message->type) {
	case XENPROF_MSG_STRING:
		return add_string(definitions, message);
	case XENPROF_MSG_FRAME:
		return add_frame(definitions, message);
	case XENPROF_MSG_THREAD:
		return add_thread(definitions, message);
	case XENPROF_MSG_FORGET:
		xp_definitions_clear(definitions);
		return NULL;
	default:
		return bad("a message of an unknown type");
	}
}

static uint32_t string_id(struct xp_definitions *definitions, struct xp_sink *sink, uint32_t string)
{
	if (!string)
		return 0;
	struct xp_defined_string *defined = &definitions->strings.items[string - 1];
	const uint32_t start = string > 1 ? defined[-1].end : 0;

	if (defined->end != start && (!defined->id || defined->epoch != sink->epoch)) {
		defined->id = sink->ops->string(sink, definitions->text.items + start,
		                                defined->end - start);
		defined->epoch = sink->epoch;
	}
	return defined->id;
}

static uint32_t thread_id(struct xp_definitions *definitions, struct xp_sink *sink, uint32_t thread)
{
	if (!thread)
		return 0;
	struct xp_defined_thread *defined = &definitions->threads.items[thread - 1];

	if (!defined->id || defined->epoch != sink->epoch) {
		const struct xp_thread named = {
			.pid = defined->thread.pid,
			.tid = defined->thread.tid,
			.process_name = string_id(definitions, sink, defined->thread.process_name),
			.thread_name = string_id(definitions, sink, defined->thread.thread_name),
			.cgroup = string_id(definitions, sink, defined->thread.cgroup),
		};

		defined->id = sink->ops->thread(sink, &named);
		defined->epoch = sink->epoch;
	}
	return defined->id;
}

static uint32_t write_frame(struct xp_definitions *definitions, struct xp_sink *sink,
                            const struct xenprof_frame *frame)
{
	const struct xp_frame named = {
		.address = frame->address,
		.image = string_id(definitions, sink, frame->image),
		.build_id = string_id(definitions, sink, frame->build_id),
		.symbol = string_id(definitions, sink, frame->symbol),
		.offset = frame->offset,
		.layer = frame->layer,
	};

	return sink->ops->frame(sink, &named);
}

/** The stack of @frame below @callers. */
static uint32_t extend_stack(struct xp_definitions *definitions, struct xp_sink *sink,
                             uint32_t callers, uint32_t frame)
{
	struct xp_defined_frame *defined = &definitions->frames.items[frame - 1];

	if (!defined->stack || defined->epoch != sink->epoch) {
		defined->id = write_frame(definitions, sink, &defined->frame);
		defined->epoch = sink->epoch;
	} else if (defined->callers == callers) {
		// Most call sites are reached by one path, and this spares the sink a look-up.
		return defined->stack;
	}
	defined->callers = callers;
	return defined->stack = sink->ops->stack(sink, callers, defined->id);
}

static uint32_t stack_id(struct xp_definitions *definitions, struct xp_sink *sink,
                         const uint32_t *frames, size_t count)
{
	const size_t comparable =
		definitions->last_epoch == sink->epoch ? XP_MIN(definitions->last.count, count) : 0;

	if (!count)
		return 0;
	definitions->last_epoch = sink->epoch;
	definitions->last.count = 0;
	struct xp_stack_level *level = XP_EXTEND(&definitions->last, count);
	const struct xp_stack_level *const end_of_comparable = level + comparable;
	const uint32_t *frame = frames + count;
	uint32_t stack = 0;

	// Stacks in a row mostly have the same outer callers.
	for (; level < end_of_comparable && level->frame == frame[-1]; frame--)
		stack = level++->stack;
	while (frame > frames) {
		stack = extend_stack(definitions, sink, stack, *--frame);
		*level++ = (struct xp_stack_level){ .frame = *frame, .stack = stack };
	}
	return stack;
}

/** A process's name alone. */
static uint32_t process_id(struct xp_definitions *definitions, struct xp_sink *sink,
                           uint32_t thread)
{
	if (!thread)
		return 0;
	const uint32_t name = string_id(definitions, sink,
	                                definitions->threads.items[thread - 1].thread.process_name);

	return sink->ops->thread(sink, &(struct xp_thread){ .process_name = name });
}

/** A stack of one function, with no offset in it. */
static uint32_t function_id(struct xp_definitions *definitions, struct xp_sink *sink,
                            uint32_t frame)
{
	const struct xenprof_frame *whole = &definitions->frames.items[frame - 1].frame;
	const struct xenprof_frame function = { .image = whole->image,
		                                .symbol = whole->symbol,
		                                .layer = whole->layer };

	return sink->ops->stack(sink, 0, write_frame(definitions, sink, &function));
}

struct xp_error *xp_definitions_name(struct xp_definitions *definitions, struct xp_sink *sink,
                                     enum xp_detail detail, const struct xenprof_answer *answer,
                                     size_t count, struct xp_naming *out)
{
	const uint32_t *frames = (const uint32_t *)(answer + 1);

	// All is checked first: what a bad answer defined would be charged to the next domain.
	if (answer->thread > definitions->threads.count)
		return bad("an answer with an undefined thread");
	for (size_t i = 0, defined = definitions->frames.count; i < count; i++)
		if (frames[i] - 1 >= defined) // 0 too
			return bad("an answer with an undefined frame");

	*out = (struct xp_naming){ .end = answer->end };
	if (detail == XP_DETAIL_FULL) {
		out->thread = thread_id(definitions, sink, answer->thread);
		out->stack = stack_id(definitions, sink, frames, count);
	} else if (detail == XP_DETAIL_FUNCTIONS) {
		out->thread = process_id(definitions, sink, answer->thread);
		out->stack = count ? function_id(definitions, sink, frames[0]) : 0;
	}
	return NULL;
}

void xp_definitions_clear(struct xp_definitions *definitions)
{
	free(definitions->text.items);
	free(definitions->strings.items);
	free(definitions->frames.items);
	free(definitions->threads.items);
	free(definitions->last.items);
	*definitions = (struct xp_definitions){ 0 };
}

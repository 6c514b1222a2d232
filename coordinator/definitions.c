// SPDX-License-Identifier: GPL-3.0-or-later
// The strings, frames and threads that one peer has defined. Every id in them is a stranger's.
#include "coordinator/definitions.h"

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
	    definitions->string_ends.count == XENPROF_MAX_DEFINITIONS)
		return bad("too many strings");
	if (message->size)
		memcpy(XP_EXTEND(&definitions->text, message->size), message->body, message->size);
	XP_PUSH(&definitions->string_ends, definitions->text.count);
	return NULL;
}

static struct xp_error *add_frame(struct xp_definitions *definitions,
                                  const struct xp_message *message)
{
	const struct xenprof_frame *frame = message->body;
	const size_t strings = definitions->string_ends.count;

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
	const size_t strings = definitions->string_ends.count;

	if (message->size != sizeof(*thread) || thread->process_name > strings ||
	    thread->thread_name > strings)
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

static uint32_t string_id(const struct xp_definitions *definitions, struct xp_writer *writer,
                          uint32_t string)
{
	const uint32_t *ends = definitions->string_ends.items;
	const uint32_t start = string > 1 ? ends[string - 2] : 0;

	if (!string || ends[string - 1] == start)
		return 0;
	return xp_writer_string(writer, definitions->text.items + start, ends[string - 1] - start);
}

struct xp_error *xp_definitions_thread(struct xp_definitions *definitions, struct xp_writer *writer,
                                       uint32_t thread, uint32_t *out)
{
	*out = 0;
	if (thread > definitions->threads.count)
		return bad("an answer with an undefined thread");
	if (!thread)
		return NULL;
	struct xp_defined_thread *defined = &definitions->threads.items[thread - 1];

	if (!defined->id || defined->epoch != xp_writer_epoch(writer)) {
		const struct xp_thread named = {
			defined->thread.pid,
			defined->thread.tid,
			string_id(definitions, writer, defined->thread.process_name),
			string_id(definitions, writer, defined->thread.thread_name),
		};

		defined->id = xp_writer_thread(writer, &named);
		defined->epoch = xp_writer_epoch(writer);
	}
	*out = defined->id;
	return NULL;
}

static uint32_t write_frame(const struct xp_definitions *definitions, struct xp_writer *writer,
                            const struct xenprof_frame *frame)
{
	const struct xp_frame named = {
		.address = frame->address,
		.image = string_id(definitions, writer, frame->image),
		.build_id = string_id(definitions, writer, frame->build_id),
		.symbol = string_id(definitions, writer, frame->symbol),
		.offset = frame->offset,
		.layer = frame->layer,
	};

	return xp_writer_frame(writer, &named);
}

struct xp_error *xp_definitions_stack(struct xp_definitions *definitions, struct xp_writer *writer,
                                      const uint32_t *frames, size_t count, uint32_t *out)
{
	const uint32_t epoch = xp_writer_epoch(writer);
	size_t shared = 0;

	// Stacks in a row mostly have the same outer callers.
	while (definitions->last_epoch == epoch && count && shared < definitions->last.count &&
	       definitions->last.items[shared].frame == frames[count - 1])
		shared++, count--;
	definitions->last.count = shared;
	definitions->last_epoch = epoch;
	for (*out = shared ? definitions->last.items[shared - 1].stack : 0; count--;) {
		if (!frames[count] || frames[count] > definitions->frames.count)
			return bad("an answer with an undefined frame");
		struct xp_defined_frame *defined = &definitions->frames.items[frames[count] - 1];

		if (!defined->id || defined->epoch != epoch) {
			defined->id = write_frame(definitions, writer, &defined->frame);
			defined->epoch = epoch;
		}
		*out = xp_writer_stack(writer, *out, defined->id);
		XP_PUSH(&definitions->last, (struct xp_stack_level){ frames[count], *out });
	}
	return NULL;
}

void xp_definitions_clear(struct xp_definitions *definitions)
{
	free(definitions->text.items);
	free(definitions->string_ends.items);
	free(definitions->frames.items);
	free(definitions->threads.items);
	free(definitions->last.items);
	*definitions = (struct xp_definitions){ 0 };
}

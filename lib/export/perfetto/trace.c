// SPDX-License-Identifier: GPL-3.0-or-later
// Writing Perfetto's protocol buffer. Messages laid end to end merge, so it goes a packet at a
// time.
#include "lib/export/perfetto/trace.h"

#include "perfetto.pb-c.h"

#define SEQUENCE 1
#define STARTS_DEFINITIONS 1
#define NEEDS_DEFINITIONS 2
#define ORDER_BY_RANK 3
#define FLUSHED_BYTES 65536

enum event_type {
	SLICE_BEGIN = 1,
	SLICE_END,
	INSTANT
};

struct xp_trace {
	const struct xp_tree *tree;
	FILE *out;
	XP_ARRAY(uint8_t) bytes;
	uint32_t nr_tracks;
	struct xp_intern names, images; // of labels
	bool *has_frame;                // by function
	uint32_t *name_of_node;         // or 0 until its stack is defined
};

static void flush(struct xp_trace *trace)
{
	fwrite(trace->bytes.items, 1, trace->bytes.count, trace->out);
	trace->bytes.count = 0;
}

static void put(struct xp_trace *trace, Perfetto__Packet *packet)
{
	Perfetto__Trace piece = PERFETTO__TRACE__INIT;

	packet->sequence = SEQUENCE;
	piece.n_packets = 1;
	piece.packets = &packet;
	perfetto__trace__pack(&piece,
	                      XP_EXTEND(&trace->bytes, perfetto__trace__get_packed_size(&piece)));
	if (trace->bytes.count >= FLUSHED_BYTES)
		flush(trace);
}

/** Write a packet that has one definition. */
#define DEFINE(trace, field, item)                                                                 \
	do {                                                                                       \
		Perfetto__Packet packet_ = PERFETTO__PACKET__INIT;                                 \
		Perfetto__Definitions definitions_ = PERFETTO__DEFINITIONS__INIT;                  \
		__typeof__(*definitions_.field) item_ = (item);                                    \
		definitions_.n_##field = 1;                                                        \
		definitions_.field = &item_;                                                       \
		packet_.definitions = &definitions_;                                               \
		put(trace, &packet_);                                                              \
	} while (0)

struct xp_trace *xp_trace_new(const struct xp_tree *tree, FILE *out)
{
	struct xp_trace *trace = xp_alloc(1, sizeof(*trace));
	Perfetto__Packet first = PERFETTO__PACKET__INIT;

	*trace = (struct xp_trace){
		.tree = tree,
		.out = out,
		.names.key_size = sizeof(char *),
		.images.key_size = sizeof(char *),
		.has_frame = xp_alloc(tree->functions.count + 1, sizeof(bool)),
		.name_of_node = xp_alloc(tree->nodes.count + 1, sizeof(uint32_t)),
	};
	first.flags = STARTS_DEFINITIONS;
	put(trace, &first);
	return trace;
}

void xp_trace_drop(struct xp_trace **pointer)
{
	struct xp_trace *trace = XP_TAKE(*pointer);

	if (!trace)
		return;
	flush(trace);
	xp_intern_clear(&trace->names);
	xp_intern_clear(&trace->images);
	free(trace->bytes.items);
	free(trace->has_frame);
	free(trace->name_of_node);
	free(trace);
}

uint32_t xp_trace_track(struct xp_trace *trace, uint32_t parent, int32_t rank, const char *name)
{
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;
	Perfetto__Track track = PERFETTO__TRACK__INIT;

	track.id = ++trace->nr_tracks;
	track.name = (char *)name;
	track.parent = parent;
	track.child_order = ORDER_BY_RANK;
	track.rank = rank;
	packet.track = &track;
	put(trace, &packet);
	return trace->nr_tracks;
}

static Perfetto__Text text_of(uint32_t id, const char *label)
{
	Perfetto__Text text = PERFETTO__TEXT__INIT;

	text.id = id;
	text.text = (char *)label;
	return text;
}

uint32_t xp_trace_name(struct xp_trace *trace, const char *label)
{
	const uint32_t known = trace->names.count, id = xp_intern(&trace->names, &label);
	Perfetto__Text text = text_of(id, label);

	if (id > known)
		DEFINE(trace, event_names, &text);
	return id;
}

static uint32_t mapping_id(struct xp_trace *trace, const char *image)
{
	const uint32_t known = trace->images.count;
	uint64_t id = xp_intern(&trace->images, &image);
	Perfetto__Mapping mapping = PERFETTO__MAPPING__INIT;
	// Perfetto puts a slash before it.
	Perfetto__Text path = text_of(id, image + (*image == '/'));

	if (id <= known)
		return id;
	mapping.id = id;
	mapping.n_path = 1;
	mapping.path = &id;
	DEFINE(trace, paths, &path);
	DEFINE(trace, mappings, &mapping);
	return id;
}

static void define_frame(struct xp_trace *trace, uint32_t id)
{
	const struct xp_function *function = xp_function_at(trace->tree, id);
	Perfetto__Text name = text_of(id, function->name);
	Perfetto__Frame frame = PERFETTO__FRAME__INIT;

	// Perfetto tells frames apart by their addresses.
	frame.id = frame.function_name = frame.address = id;
	frame.mapping = mapping_id(trace, function->image);
	DEFINE(trace, function_names, &name);
	DEFINE(trace, frames, &frame);
	trace->has_frame[id] = true;
}

/** Returns the id of its innermost function's name. */
static uint32_t define_stack(struct xp_trace *trace, uint32_t node)
{
	Perfetto__Stack stack = PERFETTO__STACK__INIT;
	uint32_t path[XP_MAX_PATH_LENGTH];
	uint64_t outermost_first[XP_MAX_PATH_LENGTH];
	const size_t depth = xp_tree_path(trace->tree, node, path);

	for (size_t i = 0; i < depth; i++) {
		if (!trace->has_frame[path[i]])
			define_frame(trace, path[i]);
		outermost_first[depth - 1 - i] = path[i];
	}
	stack.id = node;
	stack.n_frames = depth;
	stack.frames = outermost_first;
	DEFINE(trace, stacks, &stack);
	return xp_trace_name(
		trace, xp_function_at(trace->tree, xp_node_at(trace->tree, node)->function)->name);
}

static void put_event(struct xp_trace *trace, Perfetto__Event *event, uint64_t time_ns)
{
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	// A time of 0 would be left out.
	packet.time_ns = time_ns ?: 1;
	packet.flags = NEEDS_DEFINITIONS;
	packet.event = event;
	put(trace, &packet);
}

static Perfetto__Event event_of(enum event_type type, uint32_t track, uint32_t name)
{
	Perfetto__Event event = PERFETTO__EVENT__INIT;

	event.type = type;
	event.track = track;
	event.name = name;
	return event;
}

void xp_trace_slice(struct xp_trace *trace, uint32_t track, uint32_t name, uint64_t from_ns,
                    uint64_t to_ns)
{
	Perfetto__Event begin = event_of(SLICE_BEGIN, track, name);
	Perfetto__Event end = event_of(SLICE_END, track, 0);

	put_event(trace, &begin, from_ns);
	put_event(trace, &end, to_ns);
}

void xp_trace_sample(struct xp_trace *trace, uint32_t track, uint32_t node, uint64_t time_ns)
{
	if (!trace->name_of_node[node])
		trace->name_of_node[node] = define_stack(trace, node);
	Perfetto__Event event = event_of(INSTANT, track, trace->name_of_node[node]);

	event.stack = node;
	put_event(trace, &event, time_ns);
}

void xp_trace_note(struct xp_trace *trace, uint32_t track, const char *label, const char *text,
                   uint64_t time_ns)
{
	Perfetto__Event event = event_of(INSTANT, track, xp_trace_name(trace, label));
	Perfetto__Argument argument = PERFETTO__ARGUMENT__INIT, *arguments = &argument;

	argument.name = (char *)"text";
	argument.text = (char *)text;
	event.n_arguments = 1;
	event.arguments = &arguments;
	put_event(trace, &event, time_ns);
}

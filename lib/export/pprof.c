// SPDX-License-Identifier: GPL-3.0-or-later
// pprof's gzipped protocol buffer. Messages laid end to end merge, so it is written in pieces.
#include "lib/export/pprof.h"

#include "lib/export/stacks/gzip.h"
#include "lib/profile/labels.h"
#include "lib/util/varint.h"
#include "pprof.pb-c.h"

// Without its text. The largest is a sample: its locations, and under 64 other numbers and tags.
#define MAX_PIECE_BYTES ((size_t)(XP_MAX_PATH_LENGTH + 64) * XP_MAX_VARINT_BYTES)

static const char *const label_keys[] = { "domain",  "vcpu",   "layer",
	                                  "process", "cgroup", "container" };

struct stream {
	const struct xp_groups *groups;
	struct xp_gzip *gzip;
	struct xp_intern strings, mappings, functions; // of one, two and two labels
	uint8_t *has_location;                         // a bit for each function of the tree
	int64_t keys[XP_MAX_GROUP_LABELS], host_key, host;
	// Of the last sample.
	const char *labels[XP_MAX_GROUP_LABELS];
	int64_t texts[XP_MAX_GROUP_LABELS];
};

static void put(struct stream *stream, const Pprof__Profile *piece)
{
	// Asking for its size would take nearly as long as packing it.
	const size_t room = MAX_PIECE_BYTES + (piece->n_strings ? strlen(*piece->strings) : 0);

	xp_gzip_commit(stream->gzip,
	               pprof__profile__pack(piece, xp_gzip_reserve(stream->gzip, room)));
}

/** Write a piece that has one item in one repeated field. */
#define PUT_ITEM(stream, field, item)                                                              \
	do {                                                                                       \
		Pprof__Profile piece_ = PPROF__PROFILE__INIT;                                      \
		__typeof__(*piece_.field) item_ = (item);                                          \
		piece_.n_##field = 1;                                                              \
		piece_.field = &item_;                                                             \
		put(stream, &piece_);                                                              \
	} while (0)

/** @text must last as the stream does. */
static int64_t string(struct stream *stream, const char *text)
{
	const uint32_t known = stream->strings.count;

	text = *text ? text : xp_no_label;
	const uint32_t id = xp_intern(&stream->strings, &text);

	if (id > known)
		PUT_ITEM(stream, strings, (char *)text);
	return id - 1;
}

static void put_header(struct stream *stream, uint64_t unix_ns)
{
	const struct xp_groups *groups = stream->groups;
	const struct xp_session_info *session = &groups->profile->recording->session;
	const struct xp_event *event = &session->events[groups->profile->event];
	Pprof__Measure count = PPROF__MEASURE__INIT, value = PPROF__MEASURE__INIT;
	Pprof__Profile header = PPROF__PROFILE__INIT;

	string(stream, "");
	count.name = string(stream, "samples");
	count.unit = string(stream, "count");
	value.name =
		string(stream, groups->profile->scope.states == XP_SHOW_WALL_CLOCK  ? "wall"
	                       : event->period_ns && !groups->profile->scope.states ? "cpu"
	                                                                            : event->name);
	value.unit = string(stream, event->period_ns ? "nanoseconds" : "count");
	PUT_ITEM(stream, measures, &count);
	PUT_ITEM(stream, measures, &value);
	header.period_measure = &value;
	header.period = event->period_ns ?: event->period;
	header.duration_ns = xp_profile_duration_ns(groups->profile);
	header.start_unix_ns = unix_ns;
	put(stream, &header);
	for (size_t i = 0; i < groups->nr_keys; i++)
		stream->keys[i] = string(stream, groups->keys[i]);
	if (!groups->nr_keys)
		return;
	stream->host_key = string(stream, "host");
	stream->host = string(stream, session->host);
}

static struct stream begin(const struct xp_groups *groups, uint64_t unix_ns, FILE *out)
{
	struct stream stream = {
		.groups = groups,
		.gzip = xp_gzip_new(out),
		.strings.key_size = sizeof(char *),
		.mappings.key_size = 2 * sizeof(char *),
		.functions.key_size = 2 * sizeof(char *),
		.has_location = xp_alloc(groups->tree->functions.count / 8 + 1, 1),
	};

	put_header(&stream, unix_ns);
	return stream;
}

static void end(struct stream *stream)
{
	xp_gzip_drop(&stream->gzip);
	xp_intern_clear(&stream->strings);
	xp_intern_clear(&stream->mappings);
	xp_intern_clear(&stream->functions);
	free(stream->has_location);
}

static uint64_t mapping_id(struct stream *stream, const char *image, const char *build_id)
{
	const uint32_t known = stream->mappings.count;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = xp_intern(&stream->mappings, (const char *[]){ image, build_id });
	if (mapping.id <= known)
		return mapping.id;
	// Addresses are as the file was linked, so it is as if it were mapped everywhere.
	mapping.limit = UINT64_MAX;
	mapping.file = string(stream, image);
	mapping.build_id = string(stream, build_id);
	mapping.is_named = true;
	PUT_ITEM(stream, mappings, &mapping);
	return mapping.id;
}

static uint64_t function_id(struct stream *stream, const char *name, const char *image)
{
	const uint32_t known = stream->functions.count;
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.id = xp_intern(&stream->functions, (const char *[]){ name, image });
	if (function.id <= known)
		return function.id;
	function.name = string(stream, name);
	PUT_ITEM(stream, functions, &function);
	return function.id;
}

static void put_location(struct stream *stream, uint64_t id, const struct xp_function *function,
                         struct xp_code_place place)
{
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT, *lines = &line;

	line.function = function_id(stream, function->name, function->image);
	location.id = id;
	location.mapping = mapping_id(stream, function->image, place.build_id);
	location.address = place.address;
	location.n_lines = 1;
	location.lines = &lines;
	PUT_ITEM(stream, locations, &location);
}

static void put_sample(struct stream *stream, uint64_t *locations, size_t depth,
                       const char *const *labels, struct xp_amount amount)
{
	const size_t nr_keys = stream->groups->nr_keys;
	int64_t values[] = { amount.samples, xp_whole_number(amount.value) };
	Pprof__Label all[XP_MAX_GROUP_LABELS + 1], *pointers[XP_MAX_GROUP_LABELS + 1];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	for (size_t i = 0; i < nr_keys; i++) {
		if (labels[i] != stream->labels[i])
			stream->texts[i] = string(stream, labels[i]);
		stream->labels[i] = labels[i];
	}
	for (size_t i = 0; i <= nr_keys; i++) {
		all[i] = (Pprof__Label)PPROF__LABEL__INIT;
		all[i].key = i < nr_keys ? stream->keys[i] : stream->host_key;
		all[i].text = i < nr_keys ? stream->texts[i] : stream->host;
		if (all[i].text)
			pointers[sample.n_labels++] = &all[i];
	}
	sample.labels = pointers;
	sample.n_locations = depth;
	sample.locations = locations;
	sample.n_values = XP_COUNT(values);
	sample.values = values;
	PUT_ITEM(stream, samples, &sample);
}

/** A location has the id of its function in the tree. */
static void put_group(struct stream *stream, const struct xp_group *group)
{
	const struct xp_groups *groups = stream->groups;
	uint32_t path[XP_MAX_PATH_LENGTH];
	uint64_t locations[XP_MAX_PATH_LENGTH];
	const size_t depth = xp_group_stack(groups, group, path);

	for (size_t i = 0; i < depth; i++) {
		const uint32_t id = locations[i] = path[i];

		if (stream->has_location[id / 8] & 1 << id % 8)
			continue;
		stream->has_location[id / 8] |= 1 << id % 8;
		put_location(stream, id, xp_function_at(groups->tree, id), xp_place_of(groups, id));
	}
	put_sample(stream, locations, depth, xp_group_labels(groups, group), group->amount);
}

/** Their time is already in each domain's share, so this adds only their count. */
static void put_lost(struct stream *stream)
{
	const uint64_t lost = xp_profile_lost(stream->groups->profile);
	const struct xp_function function = { .name = xp_layer_placeholders[XP_LAYER_LOST],
		                              .image = xp_no_label };
	uint64_t id = stream->groups->tree->functions.count + 1;
	const char *labels[XP_MAX_GROUP_LABELS];

	if (!lost)
		return;
	for (size_t i = 0; i < XP_MAX_GROUP_LABELS; i++)
		labels[i] = i < XP_COUNT(label_keys) && !strcmp(label_keys[i], "layer")
		                    ? xp_layer_names[XP_LAYER_LOST]
		                    : xp_no_label;
	put_location(stream, id, &function, (struct xp_code_place){ .build_id = xp_no_label });
	put_sample(stream, &id, 1, labels, (struct xp_amount){ .samples = lost });
}

static struct xp_error *write_pprof(const struct xp_export *export)
{
	XP_AUTO(xp_groups)
	groups = xp_groups_new(export->profile, label_keys, XP_COUNT(label_keys));
	struct stream stream = begin(groups, xp_groups_start_unix_ns(groups), export->out);
	g_auto(GStrv) lines = xp_export_summary(export);

	for (char **line = lines; *line; line++)
		PUT_ITEM(&stream, comments, string(&stream, xp_label(export->profile, *line)));
	for (size_t i = 0; i < groups->count; i++)
		put_group(&stream, &groups->items[i]);
	put_lost(&stream);
	end(&stream);
	return NULL;
}

void xp_pprof_write_part(const struct xp_groups *groups, struct xp_pprof_part *part, FILE *out)
{
	struct stream stream = begin(groups, part->unix_ns, out);
	size_t next = part->first;

	do
		put_group(&stream, &groups->items[next++]);
	while (next < part->end && xp_gzip_size(stream.gzip) < part->bytes);
	part->end = next;
	part->bytes = xp_gzip_size(stream.gzip);
	end(&stream);
}

const struct xp_export_format xp_pprof_format = {
	.name = "pprof",
	.write = write_pprof,
	.needs = XP_NEED_VCPU | XP_NEED_OFFSETS,
	.is_for_files = true,
};

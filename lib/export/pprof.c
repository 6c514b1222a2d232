// SPDX-License-Identifier: GPL-3.0-or-later
// pprof's gzipped protocol buffer. Messages laid end to end merge, so it is written in pieces.
#include "lib/export/pprof.h"

#include <zlib.h>

#include "lib/profile/labels.h"
#include "lib/util/varint.h"
#include "lib/view/tree.h"
#include "pprof.pb-c.h"

// Without its text. The largest is a sample: its locations, and under 64 other numbers and tags.
#define MAX_PIECE_BYTES ((size_t)(XP_MAX_PATH_LENGTH + 64) * XP_MAX_VARINT_BYTES)
#define BATCH_BYTES 16384
#define GZIP_WINDOW_BITS (MAX_WBITS + 16) // 16 asks for gzip's header
#define MEMORY_LEVEL 8                    // zlib's default

enum {
	DOMAIN_KEY,
	VCPU_KEY,
	LAYER_KEY,
	PROCESS_KEY,
	CGROUP_KEY,
	CONTAINER_KEY,
	NR_KEYS
};
static const char *const label_keys[NR_KEYS] = { "domain",  "vcpu",   "layer",
	                                         "process", "cgroup", "container" };

struct stream {
	struct xp_profile *profile;
	FILE *out;
	z_stream gzip;
	XP_ARRAY(uint8_t) buffer;         // not yet compressed
	struct xp_intern strings, images; // of pointers
	int64_t keys[NR_KEYS], host_key, host;
};

struct group {
	uint32_t node, labels;
};

static void compress_buffer(struct stream *stream, int flush)
{
	uint8_t compressed[BATCH_BYTES];

	stream->gzip.next_in = stream->buffer.items;
	stream->gzip.avail_in = stream->buffer.count;
	do {
		stream->gzip.next_out = compressed;
		stream->gzip.avail_out = sizeof(compressed);
		deflate(&stream->gzip, flush);
		fwrite(compressed, 1, sizeof(compressed) - stream->gzip.avail_out, stream->out);
	} while (!stream->gzip.avail_out);
	stream->buffer.count = 0;
}

static void put(struct stream *stream, const Pprof__Profile *piece)
{
	// Asking for its size would take nearly as long as packing it.
	const size_t room = MAX_PIECE_BYTES + (piece->n_strings ? strlen(*piece->strings) : 0);
	uint8_t *bytes = XP_EXTEND(&stream->buffer, room);

	stream->buffer.count -= room - pprof__profile__pack(piece, bytes);
	if (stream->buffer.count >= BATCH_BYTES)
		compress_buffer(stream, Z_NO_FLUSH);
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

static void put_header(struct stream *stream, const struct xp_export *export)
{
	struct xp_profile *profile = stream->profile;
	const struct xp_session_info *session = &profile->recording->session;
	const struct xp_event *event = &session->events[profile->event];
	Pprof__Measure count = PPROF__MEASURE__INIT, value = PPROF__MEASURE__INIT;
	Pprof__Profile header = PPROF__PROFILE__INIT;
	g_auto(GStrv) lines = xp_export_summary(export);

	string(stream, "");
	count.name = string(stream, "samples");
	count.unit = string(stream, "count");
	value.name = string(stream, event->period_ns ? "cpu" : event->name);
	value.unit = string(stream, event->period_ns ? "nanoseconds" : "count");
	PUT_ITEM(stream, measures, &count);
	PUT_ITEM(stream, measures, &value);
	header.period_measure = &value;
	header.period = event->period_ns ?: event->period;
	header.duration_ns = xp_profile_duration_ns(profile);
	if (session->start_unix_ns)
		header.start_unix_ns = session->start_unix_ns + profile->recording->start_ns -
		                       session->start_ns + profile->scope.window.from_ns;
	put(stream, &header);
	for (char **line = lines; *line; line++)
		PUT_ITEM(stream, comments, string(stream, xp_label(profile, *line)));
	for (size_t i = 0; i < NR_KEYS; i++)
		stream->keys[i] = string(stream, label_keys[i]);
	stream->host_key = string(stream, "host");
	stream->host = string(stream, session->host);
}

/** A function has one location, with the same id. */
static void put_function(struct stream *stream, uint32_t id, const char *name, const char *image)
{
	const uint32_t known_images = stream->images.count;
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	Pprof__Line line = PPROF__LINE__INIT, *lines = &line;

	location.mapping = mapping.id = xp_intern(&stream->images, &image);
	if (mapping.id > known_images) {
		mapping.file = string(stream, image);
		mapping.is_named = true;
		PUT_ITEM(stream, mappings, &mapping);
	}
	function.id = location.id = line.function = id;
	function.name = string(stream, name);
	location.n_lines = 1;
	location.lines = &lines;
	PUT_ITEM(stream, functions, &function);
	PUT_ITEM(stream, locations, &location);
}

static void put_sample(struct stream *stream, uint64_t *locations, size_t depth,
                       const uint32_t *texts, struct xp_amount amount)
{
	int64_t values[] = { amount.samples, xp_whole_number(amount.value) };
	Pprof__Label labels[NR_KEYS + 1], *pointers[NR_KEYS + 1];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	for (size_t i = 0; i <= NR_KEYS; i++) {
		labels[i] = (Pprof__Label)PPROF__LABEL__INIT;
		labels[i].key = i < NR_KEYS ? stream->keys[i] : stream->host_key;
		labels[i].text = i < NR_KEYS ? texts[i] : stream->host;
		if (labels[i].text)
			pointers[sample.n_labels++] = &labels[i];
	}
	sample.labels = pointers;
	sample.n_locations = depth;
	sample.locations = locations;
	sample.n_values = XP_COUNT(values);
	sample.values = values;
	PUT_ITEM(stream, samples, &sample);
}

static void put_path(struct stream *stream, const struct xp_tree *tree, uint32_t node,
                     const uint32_t *texts, struct xp_amount amount)
{
	uint32_t path[XP_MAX_PATH_LENGTH];
	uint64_t locations[XP_MAX_PATH_LENGTH];
	const size_t length = xp_tree_path(tree, node, path);
	size_t depth = 0;

	for (size_t i = 0; i < length; i++)
		if (!xp_function_is_heading(xp_function_at(tree, path[i])))
			locations[depth++] = path[i];
	put_sample(stream, locations, depth, texts, amount);
}

/** Each entry's group. Its labels are an id in @label_sets, of their texts. The caller frees it. */
static struct group *list_groups(struct stream *stream, const struct xp_tree *tree,
                                 struct xp_intern *label_sets)
{
	struct xp_profile *profile = stream->profile;
	struct group *groups = xp_alloc(profile->entries.count, sizeof(*groups));
	const struct xp_key *keys[NR_KEYS];
	const char *labels[NR_KEYS] = { 0 };
	uint32_t texts[NR_KEYS] = { 0 }, set = 0;

	for (size_t i = 0; i < NR_KEYS; i++)
		keys[i] = xp_key_named(label_keys[i]);
	for (size_t i = 0; i < profile->entries.count; i++) {
		for (size_t key = 0; key < NR_KEYS; key++) {
			const char *label = keys[key]->of(profile, &profile->entries.items[i]);

			// Neighbouring entries mostly have the same.
			if (label == labels[key])
				continue;
			labels[key] = label;
			// pprof leaves out a label that is not known.
			texts[key] = label == profile->unknown_label ? 0 : string(stream, label);
			set = 0;
		}
		set = set ?: xp_intern(label_sets, texts);
		groups[i] = (struct group){ .node = tree->node_of_entry[i], .labels = set };
	}
	return groups;
}

static void put_samples(struct stream *stream, const struct xp_tree *tree)
{
	const struct xp_profile *profile = stream->profile;
	struct xp_intern groups = { .key_size = sizeof(struct group) };
	struct xp_intern label_sets = { .key_size = NR_KEYS * sizeof(uint32_t) };
	XP_AUTO_FREE struct group *listed = list_groups(stream, tree, &label_sets);
	XP_AUTO_FREE uint32_t *ids = xp_alloc(profile->entries.count, sizeof(*ids));

	xp_intern_all(&groups, listed, profile->entries.count, ids);
	XP_AUTO_FREE struct xp_amount *amounts = xp_alloc(groups.count + 1, sizeof(*amounts));

	for (size_t i = 0; i < profile->entries.count; i++)
		xp_amount_add(&amounts[ids[i]], profile->entries.items[i].amount);
	for (uint32_t id = 1; id <= groups.count; id++) {
		const struct group *group = xp_intern_key(&groups, id);

		put_path(stream, tree, group->node, xp_intern_key(&label_sets, group->labels),
		         amounts[id]);
	}
	xp_intern_clear(&groups);
	xp_intern_clear(&label_sets);
}

/** Their time is already in each domain's share, so this adds only their count. */
static void put_lost(struct stream *stream, uint64_t id)
{
	const uint64_t lost = xp_profile_lost(stream->profile);
	uint32_t labels[NR_KEYS] = { 0 };

	if (!lost)
		return;
	labels[LAYER_KEY] = string(stream, xp_layer_names[XP_LAYER_LOST]);
	put_function(stream, id, xp_layer_placeholders[XP_LAYER_LOST], xp_no_label);
	put_sample(stream, &id, 1, labels, (struct xp_amount){ .samples = lost });
}

static struct xp_error *write_pprof(const struct xp_export *export)
{
	XP_AUTO(xp_tree) tree = xp_tree_build(export->profile);
	struct stream stream = { .profile = export->profile,
		                 .out = export->out,
		                 .strings.key_size = sizeof(char *),
		                 .images.key_size = sizeof(char *) };

	if (deflateInit2(&stream.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
	                 Z_DEFAULT_STRATEGY) != Z_OK)
		return xp_error_new(XP_ERR_SYSTEM, "cannot start zlib");
	put_header(&stream, export);
	for (uint32_t id = 1; id <= tree->functions.count; id++) {
		const struct xp_function *function = xp_function_at(tree, id);

		if (!xp_function_is_heading(function))
			put_function(&stream, id, function->name, function->image);
	}
	put_samples(&stream, tree);
	put_lost(&stream, tree->functions.count + 1);
	compress_buffer(&stream, Z_FINISH);
	deflateEnd(&stream.gzip);
	free(stream.buffer.items);
	xp_intern_clear(&stream.strings);
	xp_intern_clear(&stream.images);
	return NULL;
}

const struct xp_export_format xp_pprof_format = {
	.name = "pprof",
	.write = write_pprof,
	.needs = XP_NEED_VCPU,
	.is_for_files = true,
};

// SPDX-License-Identifier: GPL-3.0-or-later
// An OTLP request's dictionary. Each table starts with an empty item, so an id is an index.
#include "exporter/push/otlp_dictionary.h"

#include "exporter/push/requests.h"
#include "otlp.pb-c.h"

struct xp_dictionary {
	const struct xp_groups *groups;
	GByteArray *bytes;
	struct xp_intern strings;
	struct xp_intern attributes;        // of two pointers
	struct xp_intern mappings;          // of two indexes
	struct xp_intern functions;         // of a string's index
	struct xp_intern locations, stacks; // of the tree's functions and nodes
};

#define PUT(dictionary, field, item)                                                               \
	do {                                                                                       \
		Otlp__Dictionary piece_ = OTLP__DICTIONARY__INIT;                                  \
		piece_.field = (item);                                                             \
		xp_append_message((dictionary)->bytes, &piece_.base);                              \
	} while (0)

static void put_string(struct xp_dictionary *dictionary, const char *text)
{
	Otlp__Dictionary piece = OTLP__DICTIONARY__INIT;

	piece.n_strings = 1;
	piece.strings = (char **)&text;
	xp_append_message(dictionary->bytes, &piece.base);
}

struct xp_dictionary *xp_dictionary_new(const struct xp_groups *groups)
{
	struct xp_dictionary *dictionary = xp_alloc(1, sizeof(*dictionary));
	Otlp__Link link = OTLP__LINK__INIT;
	uint8_t zeros[16] = { 0 };

	*dictionary = (struct xp_dictionary){
		.groups = groups,
		.bytes = g_byte_array_new(),
		.attributes.key_size = 2 * sizeof(char *),
		.mappings.key_size = 2 * sizeof(int32_t),
		.functions.key_size = sizeof(int32_t),
		.locations.key_size = sizeof(uint32_t),
		.stacks.key_size = sizeof(uint32_t),
	};
	// Some readers insist on these lengths.
	link.trace = (ProtobufCBinaryData){ .len = sizeof(zeros), .data = zeros };
	link.span = (ProtobufCBinaryData){ .len = sizeof(zeros) / 2, .data = zeros };
	PUT(dictionary, mapping, &(Otlp__Mapping)OTLP__MAPPING__INIT);
	PUT(dictionary, location, &(Otlp__Location)OTLP__LOCATION__INIT);
	PUT(dictionary, function, &(Otlp__Function)OTLP__FUNCTION__INIT);
	PUT(dictionary, link, &link);
	put_string(dictionary, "");
	PUT(dictionary, attribute, &(Otlp__Attribute)OTLP__ATTRIBUTE__INIT);
	PUT(dictionary, stack, &(Otlp__Stack)OTLP__STACK__INIT);
	return dictionary;
}

void xp_dictionary_drop(struct xp_dictionary **pointer)
{
	struct xp_dictionary *dictionary = XP_TAKE(*pointer);

	if (!dictionary)
		return;
	struct xp_intern *sets[] = { &dictionary->strings,   &dictionary->attributes,
		                     &dictionary->mappings,  &dictionary->functions,
		                     &dictionary->locations, &dictionary->stacks };

	for (size_t i = 0; i < XP_COUNT(sets); i++)
		xp_intern_clear(sets[i]);
	g_byte_array_unref(dictionary->bytes);
	free(dictionary);
}

static bool is_new(struct xp_intern *set, const void *key, int32_t *index)
{
	const uint32_t known = set->count;

	*index = (int32_t)xp_intern(set, key);
	return set->count > known;
}

int32_t xp_dictionary_string(struct xp_dictionary *dictionary, const char *text)
{
	const uint32_t known = dictionary->strings.count;
	const uint32_t id = *text ? xp_intern_string(&dictionary->strings, text, strlen(text)) : 0;

	if (id > known)
		put_string(dictionary, text);
	return (int32_t)id;
}

int32_t xp_dictionary_attribute(struct xp_dictionary *dictionary, const char *key,
                                const char *value)
{
	Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
	Otlp__Value text = OTLP__VALUE__INIT;
	int32_t index;

	if (!is_new(&dictionary->attributes, (const char *[]){ key, value }, &index))
		return index;
	text.text = (char *)value;
	attribute.key = xp_dictionary_string(dictionary, key);
	attribute.value = &text;
	PUT(dictionary, attribute, &attribute);
	return index;
}

static int32_t mapping_index(struct xp_dictionary *dictionary, const char *image,
                             struct xp_code_place place)
{
	const char *key = place.is_windows ? "xen.pdb.id" : "process.executable.build_id.gnu";
	int32_t build_id =
		*place.build_id ? xp_dictionary_attribute(dictionary, key, place.build_id) : 0;
	Otlp__Mapping mapping = OTLP__MAPPING__INIT;
	int32_t index = 0;

	mapping.file = xp_dictionary_string(dictionary, image);
	if ((!mapping.file && !build_id) ||
	    !is_new(&dictionary->mappings, (int32_t[]){ mapping.file, build_id }, &index))
		return index;
	// Addresses are as the file was linked, so it is as if it were mapped everywhere.
	mapping.limit = UINT64_MAX;
	mapping.n_attributes = build_id != 0;
	mapping.attributes = &build_id;
	PUT(dictionary, mapping, &mapping);
	return index;
}

static int32_t location_index(struct xp_dictionary *dictionary, uint32_t id)
{
	Otlp__Function function = OTLP__FUNCTION__INIT;
	Otlp__Location location = OTLP__LOCATION__INIT;
	Otlp__Line line = OTLP__LINE__INIT;
	int32_t index;

	if (!is_new(&dictionary->locations, &id, &index))
		return index;
	const struct xp_function *code = xp_function_at(dictionary->groups->tree, id);
	const struct xp_code_place place = xp_place_of(dictionary->groups, id);

	function.name = xp_dictionary_string(dictionary, code->name);
	if (is_new(&dictionary->functions, &function.name, &line.function))
		PUT(dictionary, function, &function);
	location.mapping = mapping_index(dictionary, code->image, place);
	location.address = place.address;
	location.line = &line;
	PUT(dictionary, location, &location);
	return index;
}

int32_t xp_dictionary_stack(struct xp_dictionary *dictionary, const struct xp_group *group)
{
	uint32_t path[XP_MAX_PATH_LENGTH];
	int32_t locations[XP_MAX_PATH_LENGTH], index;
	Otlp__Stack stack = OTLP__STACK__INIT;

	if (!is_new(&dictionary->stacks, &group->node, &index))
		return index;
	stack.n_locations = xp_group_stack(dictionary->groups, group, path);
	stack.locations = locations;
	for (size_t i = 0; i < stack.n_locations; i++)
		locations[i] = location_index(dictionary, path[i]);
	PUT(dictionary, stack, &stack);
	return index;
}

const GByteArray *xp_dictionary_bytes(const struct xp_dictionary *dictionary)
{
	return dictionary->bytes;
}

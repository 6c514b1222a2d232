// SPDX-License-Identifier: GPL-3.0-or-later
// OTLP profiles over HTTP: a resource for each domain, with one profile of its CPU time.
#include "exporter/push/otlp_dictionary.h"
#include "exporter/push/requests.h"
#include "lib/export/export.h"
#include "lib/export/stacks/gzip.h"
#include "lib/util/version.h"
#include "otlp.pb-c.h"

static const char *const keys[] = { "layer", "process", "container" };
static const char *const attribute_names[XP_COUNT(keys)] = { "xen.layer", "process.executable.name",
	                                                     "container.id" };

struct request {
	const struct xp_groups *groups;
	GHashTable *counts; // for xp_profile_time()
	struct xp_dictionary *dictionary;
	GByteArray *services;
};

static size_t size_of(const struct request *request)
{
	return request->services->len + xp_dictionary_bytes(request->dictionary)->len;
}

static void add_header(const struct request *request, size_t first, GByteArray *profile)
{
	const struct xp_profile *whole = request->groups->profile;
	const struct xp_event *event = &whole->recording->session.events[whole->event];
	Otlp__Measure measure = OTLP__MEASURE__INIT;
	Otlp__Profile header = OTLP__PROFILE__INIT;

	measure.name =
		xp_dictionary_string(request->dictionary, event->period_ns ? "cpu" : event->name);
	measure.unit = xp_dictionary_string(request->dictionary,
	                                    event->period_ns ? "nanoseconds" : "count");
	header.measure = header.period_measure = &measure;
	header.period = event->period_ns ?: event->period;
	header.start_unix_ns = xp_profile_time(request->groups, first, request->counts);
	header.duration_ns = xp_profile_duration_ns(whole);
	xp_append_message(profile, &header.base);
}

static void add_sample(const struct request *request, const struct xp_group *group,
                       GByteArray *profile)
{
	const char *const *labels = xp_group_labels(request->groups, group);
	int64_t value = xp_whole_number(group->amount.value);
	Otlp__Sample sample = OTLP__SAMPLE__INIT;
	Otlp__Profile piece = OTLP__PROFILE__INIT;
	int32_t attributes[XP_COUNT(keys)];

	for (size_t i = 0; i < XP_COUNT(keys); i++)
		if (*labels[i])
			attributes[sample.n_attributes++] = xp_dictionary_attribute(
				request->dictionary, attribute_names[i], labels[i]);
	sample.attributes = attributes;
	sample.stack = xp_dictionary_stack(request->dictionary, group);
	sample.n_values = 1;
	sample.values = &value;
	piece.sample = &sample;
	xp_append_message(profile, &piece.base);
}

static void add_service(GByteArray *services, struct xp_service names, const GByteArray *profile)
{
	const char *const texts[][2] = { { "service.name", names.name },
		                         { "service.instance.id", names.uuid },
		                         { "host.name", names.host } };
	Otlp__Pair pairs[XP_COUNT(texts)], *pointers[XP_COUNT(texts)];
	Otlp__Value values[XP_COUNT(texts)];
	Otlp__Resource resource = OTLP__RESOURCE__INIT;
	Otlp__Program program = OTLP__PROGRAM__INIT;
	Otlp__Scope scope = OTLP__SCOPE__INIT;
	Otlp__Service service = OTLP__SERVICE__INIT, *all = &service;
	Otlp__Request piece = OTLP__REQUEST__INIT;

	for (size_t i = 0; i < XP_COUNT(texts); i++) {
		values[i] = (Otlp__Value)OTLP__VALUE__INIT;
		values[i].text = (char *)texts[i][1];
		pairs[i] = (Otlp__Pair)OTLP__PAIR__INIT;
		pairs[i].key = (char *)texts[i][0];
		pairs[i].value = &values[i];
		if (*texts[i][1])
			pointers[resource.n_attributes++] = &pairs[i];
	}
	resource.attributes = pointers;
	program.name = (char *)"xenprof";
	program.version = (char *)XP_VERSION;
	scope.program = &program;
	scope.profile = (ProtobufCBinaryData){ .len = profile->len, .data = profile->data };
	service.resource = &resource;
	service.scope = &scope;
	piece.n_services = 1;
	piece.services = &all;
	xp_append_message(services, &piece.base);
}

/** Add a profile that starts at the group @first. Returns where it ends. */
static size_t add_profile(const struct request *request, size_t first)
{
	const struct xp_groups *groups = request->groups;
	const size_t limit = xp_profile_end(groups, first);
	g_autoptr(GByteArray) profile = g_byte_array_new();
	size_t end = first;

	add_header(request, first, profile);
	do
		add_sample(request, &groups->items[end++], profile);
	while (end < limit && size_of(request) + profile->len < XP_REQUEST_BYTES);
	add_service(request->services, xp_service_of(groups, first), profile);
	return end;
}

static void put_request(const struct request *request, uint64_t samples, FILE *out)
{
	const GByteArray *dictionary = xp_dictionary_bytes(request->dictionary);
	Otlp__Request piece = OTLP__REQUEST__INIT;
	GByteArray *plain = request->services;
	XP_AUTO_FREE char *body = NULL;
	size_t size;
	FILE *stream = open_memstream(&body, &size);
	struct xp_gzip *gzip = xp_gzip_new(stream);

	piece.dictionary =
		(ProtobufCBinaryData){ .len = dictionary->len, .data = dictionary->data };
	xp_append_message(plain, &piece.base);
	memcpy(xp_gzip_reserve(gzip, plain->len), plain->data, plain->len);
	xp_gzip_commit(gzip, plain->len);
	xp_gzip_drop(&gzip);
	fclose(stream);
	xp_put_request(out, body, size, samples);
}

static void write_requests(struct xp_profile *profile, FILE *out)
{
	XP_AUTO(xp_groups) groups = xp_groups_new(profile, keys, XP_COUNT(keys));
	g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);

	for (size_t first = 0, end = 0; first < groups->count; first = end) {
		XP_AUTO(xp_dictionary) dictionary = xp_dictionary_new(groups);
		g_autoptr(GByteArray) services = g_byte_array_new();
		const struct request request = { .groups = groups,
			                         .counts = counts,
			                         .dictionary = dictionary,
			                         .services = services };

		while (end < groups->count && size_of(&request) < XP_REQUEST_BYTES)
			end = add_profile(&request, end);
		put_request(&request, xp_samples_in(groups, first, end), out);
	}
}

static bool is_partly_refused(const uint8_t *bytes, size_t size)
{
	Otlp__Reply *reply = otlp__reply__unpack(NULL, size, bytes);
	const bool is_refused = reply && reply->partial_success && reply->partial_success->profiles;

	if (reply)
		otlp__reply__free_unpacked(reply, NULL);
	return is_refused;
}

const struct xp_store_type xp_otlp_store = {
	.path = "/v1development/profiles",
	.content_type = "application/x-protobuf",
	.is_gzipped = true,
	.write = write_requests,
	.is_partly_refused = is_partly_refused,
};

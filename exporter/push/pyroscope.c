// SPDX-License-Identifier: GPL-3.0-or-later
// Pyroscope's push: a pprof for each domain. Its samples have no labels, as Pyroscope makes a
// series of each distinct set, allows 5,000, and guests choose their processes' names.
#include "exporter/push/requests.h"
#include "lib/export/pprof.h"
#include "pyroscope.pb-c.h"

struct request {
	GByteArray *body;
	size_t plain_bytes;
	uint64_t samples;
};

static void end_request(struct request *request, FILE *out)
{
	if (request->body->len)
		xp_put_request(out, request->body->data, request->body->len, request->samples);
	*request = (struct request){ .body = g_byte_array_set_size(request->body, 0) };
}

static void add_series(GByteArray *body, struct xp_service service, ProtobufCBinaryData pprof)
{
	const char *const pairs[][2] = { { "__name__", "process_cpu" },
		                         { "host", service.host },
		                         { "service_name", service.name },
		                         { "uuid", service.uuid } };
	Pyroscope__Label labels[XP_COUNT(pairs)], *pointers[XP_COUNT(pairs)];
	Pyroscope__Profile profile = PYROSCOPE__PROFILE__INIT, *profiles = &profile;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT, *all = &series;
	Pyroscope__Request piece = PYROSCOPE__REQUEST__INIT;

	for (size_t i = 0; i < XP_COUNT(pairs); i++) {
		labels[i] = (Pyroscope__Label)PYROSCOPE__LABEL__INIT;
		labels[i].name = (char *)pairs[i][0];
		labels[i].value = (char *)pairs[i][1];
		if (*labels[i].value)
			pointers[series.n_labels++] = &labels[i];
	}
	profile.pprof = pprof;
	series.labels = pointers;
	series.n_profiles = piece.n_series = 1;
	series.profiles = &profiles;
	piece.series = &all;
	xp_append_message(body, &piece.base);
}

static void write_requests(struct xp_profile *profile, FILE *out)
{
	XP_AUTO(xp_groups) groups = xp_groups_new(profile, NULL, 0);
	g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
	g_autoptr(GByteArray) body = g_byte_array_new();
	struct request request = { .body = body };

	for (size_t first = 0; first < groups->count;) {
		struct xp_pprof_part part = { .first = first,
			                      .end = xp_profile_end(groups, first),
			                      .bytes = XP_REQUEST_BYTES,
			                      .unix_ns = xp_profile_time(groups, first, counts) };
		XP_AUTO_FREE char *pprof = NULL;
		size_t size;
		FILE *stream = open_memstream(&pprof, &size);

		xp_pprof_write_part(groups, &part, stream);
		fclose(stream);
		// So a guest whose one stack is too large has a request of its own refused.
		if (request.plain_bytes + part.bytes > XP_REQUEST_BYTES)
			end_request(&request, out);
		add_series(body, xp_service_of(groups, first),
		           (ProtobufCBinaryData){ .len = size, .data = (uint8_t *)pprof });
		request.plain_bytes += part.bytes;
		request.samples += xp_samples_in(groups, first, part.end);
		first = part.end;
	}
	end_request(&request, out);
}

const struct xp_store_type xp_pyroscope_store = {
	.path = "/push.v1.PusherService/Push",
	.content_type = "application/proto",
	.retries_any_server_error = true,
	.max_age_ns = 59 * (60 * XP_NS_PER_S), // it refuses what is an hour old
	.write = write_requests,
};

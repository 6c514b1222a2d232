// SPDX-License-Identifier: GPL-3.0-or-later
// What the writers of both stores' requests share.
#include "exporter/push/requests.h"

#include "exporter/names.h"

void xp_append_message(GByteArray *bytes, const ProtobufCMessage *message)
{
	const size_t start = bytes->len;

	g_byte_array_set_size(bytes, start + protobuf_c_message_get_packed_size(message));
	protobuf_c_message_pack(message, bytes->data + start);
}

void xp_put_request(FILE *out, const void *body, size_t size, uint64_t samples)
{
	const struct xp_request_header header = { .size = size, .samples = samples };

	fwrite(&header, sizeof(header), 1, out);
	fwrite(body, 1, size, out);
}

size_t xp_profile_end(const struct xp_groups *groups, size_t first)
{
	size_t end = first;

	while (end < groups->count && end - first < XP_MAX_STACKS_IN_PROFILE &&
	       groups->items[end].domain == groups->items[first].domain)
		end++;
	return end;
}

uint64_t xp_samples_in(const struct xp_groups *groups, size_t first, size_t end)
{
	uint64_t samples = 0;

	for (size_t i = first; i < end; i++)
		samples += groups->items[i].amount.samples;
	return samples;
}

uint64_t xp_profile_time(const struct xp_groups *groups, size_t first, GHashTable *counts)
{
	char *name = (char *)xp_service_of(groups, first).name;
	const size_t earlier = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, name));

	g_hash_table_insert(counts, name, GSIZE_TO_POINTER(earlier + 1));
	return xp_groups_start_unix_ns(groups) + earlier * XP_NS_PER_MS;
}

struct xp_service xp_service_of(const struct xp_groups *groups, size_t first)
{
	const struct xp_identity domain =
		xp_identity_of(groups->profile, groups->items[first].domain);

	return (struct xp_service){ .name = domain.name,
		                    .uuid = domain.uuid,
		                    .host = groups->profile->recording->session.host };
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Adding up a profile's entries by domain, stack and labels.
#include "lib/export/stacks/groups.h"

#include "lib/profile/keys.h"
#include "lib/profile/labels.h"

struct group_key {
	uint32_t domain, node, labels;
};

/** Each entry's key. The caller frees it. */
static struct group_key *list_keys(struct xp_groups *groups)
{
	struct xp_profile *profile = groups->profile;
	struct group_key *listed = xp_alloc(profile->entries.count, sizeof(*listed));
	const struct xp_key *keys[XP_MAX_GROUP_LABELS];
	const char *labels[XP_MAX_GROUP_LABELS] = { 0 };
	const size_t nr_keys = groups->nr_keys;
	uint32_t set = 0;

	for (size_t i = 0; i < nr_keys; i++)
		keys[i] = xp_key_named(groups->keys[i]);
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];

		for (size_t key = 0; key < nr_keys; key++) {
			const char *label = keys[key]->of(profile, entry);

			label = label == profile->unknown_label ? xp_no_label : label;
			// Neighbouring entries mostly have the same.
			set = label == labels[key] ? set : 0;
			labels[key] = label;
		}
		set = set ?: xp_intern(&groups->label_sets, labels);
		listed[i] = (struct group_key){ .domain = entry->domain,
			                        .node = groups->tree->node_of_entry[i],
			                        .labels = set };
	}
	return listed;
}

/** Lay the groups out by domain. Returns the index of each, by id. The caller frees it. */
static uint32_t *lay_out(struct xp_groups *groups, const struct xp_intern *keys)
{
	const size_t nr_domains = groups->profile->recording->domains.count;
	XP_AUTO_FREE uint32_t *next = xp_alloc(nr_domains + 1, sizeof(*next));
	uint32_t *indexes = xp_alloc(keys->count + 1, sizeof(*indexes));

	for (uint32_t id = 1; id <= keys->count; id++)
		next[((const struct group_key *)xp_intern_key(keys, id))->domain + 1]++;
	for (size_t i = 1; i < nr_domains; i++)
		next[i] += next[i - 1];
	groups->count = keys->count;
	groups->items = xp_alloc(groups->count, sizeof(*groups->items));
	for (uint32_t id = 1; id <= keys->count; id++) {
		const struct group_key *key = xp_intern_key(keys, id);

		indexes[id] = next[key->domain]++;
		groups->items[indexes[id]] = (struct xp_group){ .domain = key->domain,
			                                        .node = key->node,
			                                        .labels = key->labels };
	}
	return indexes;
}

struct xp_groups *xp_groups_new(struct xp_profile *profile, const char *const *keys, size_t nr_keys)
{
	struct xp_groups *groups = xp_alloc(1, sizeof(*groups));
	struct xp_intern distinct = { .key_size = sizeof(struct group_key) };

	*groups = (struct xp_groups){
		.profile = profile,
		.tree = xp_tree_build_by_address(profile),
		.keys = keys,
		.nr_keys = nr_keys,
		.label_sets.key_size = XP_MAX_GROUP_LABELS * sizeof(char *),
	};
	XP_AUTO_FREE struct group_key *listed = list_keys(groups);
	XP_AUTO_FREE uint32_t *ids = xp_alloc(profile->entries.count, sizeof(*ids));

	xp_intern_all(&distinct, listed, profile->entries.count, ids);
	XP_AUTO_FREE uint32_t *indexes = lay_out(groups, &distinct);

	for (size_t i = 0; i < profile->entries.count; i++)
		xp_amount_add(&groups->items[indexes[ids[i]]].amount,
		              profile->entries.items[i].amount);
	xp_intern_clear(&distinct);
	return groups;
}

void xp_groups_drop(struct xp_groups **groups)
{
	if (!*groups)
		return;
	xp_tree_drop(&(*groups)->tree);
	xp_intern_clear(&(*groups)->label_sets);
	free((*groups)->items);
	free(XP_TAKE(*groups));
}

size_t xp_group_stack(const struct xp_groups *groups, const struct xp_group *group,
                      uint32_t *functions)
{
	const size_t length = xp_tree_path(groups->tree, group->node, functions);
	size_t depth = 0;

	for (size_t i = 0; i < length; i++) {
		const struct xp_function *function = xp_function_at(groups->tree, functions[i]);

		if (groups->nr_keys ? !xp_function_is_heading(function)
		                    : function->kind != XP_KIND_DOMAIN)
			functions[depth++] = functions[i];
	}
	return depth;
}

struct xp_code_place xp_place_of(const struct xp_groups *groups, uint32_t function)
{
	struct xp_profile *profile = groups->profile;
	const uint32_t id = xp_function_at(groups->tree, function)->frame;

	if (!id)
		return (struct xp_code_place){ .build_id = xp_no_label };
	const struct xp_frame *frame = xp_frame_at(profile->recording, id);

	return (struct xp_code_place){
		.build_id = xp_label_of_string(profile, frame->build_id),
		.address = frame->address,
		.is_windows = xp_frame_is_windows(profile->recording, frame),
	};
}

uint64_t xp_groups_start_unix_ns(const struct xp_groups *groups)
{
	const struct xp_profile *profile = groups->profile;
	const struct xp_recording *recording = profile->recording;

	if (!recording->session.start_unix_ns)
		return 0;
	return xp_unix_ns(recording, recording->start_ns + profile->scope.window.from_ns);
}

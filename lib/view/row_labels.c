// SPDX-License-Identifier: GPL-3.0-or-later
// Numbering the labels of entries.
#include "lib/view/row_labels.h"

#include "lib/profile/spaces.h"

struct xp_code_of_frame {
	uint32_t code : 29, layer : 3;
};

struct xp_row_labels *xp_row_labels_new(struct xp_profile *profile, const struct xp_keys *keys)
{
	struct xp_row_labels *set = xp_alloc(1, sizeof(*set));

	*set = (struct xp_row_labels){
		.profile = profile,
		.keys = keys,
		.contexts.key_size = keys->count * sizeof(char *),
		.codes.key_size = keys->count * sizeof(char *),
		.codes_of_frames = xp_alloc(profile->recording->frames.count + 1,
		                            sizeof(*set->codes_of_frames)),
	};
	return set;
}

void xp_row_labels_drop(struct xp_row_labels **set)
{
	if (!*set)
		return;
	xp_intern_clear(&(*set)->contexts);
	xp_intern_clear(&(*set)->codes);
	free((*set)->codes_of_frames);
	free(XP_TAKE(*set));
}

static uint32_t find_context(struct xp_row_labels *set, const struct xp_entry *entry)
{
	const struct xp_keys *keys = set->keys;

	for (size_t i = 0; i < keys->count; i++) {
		const char *label = keys->items[i]->is_of_frame
		                            ? NULL
		                            : keys->items[i]->of(set->profile, entry);

		if (label != set->last_labels[i])
			set->last_context = 0;
		set->last_labels[i] = label;
	}
	if (!set->last_context)
		set->last_context = xp_intern(&set->contexts, set->last_labels);
	return set->last_context;
}

static uint32_t find_code(struct xp_row_labels *set, const struct xp_entry *entry)
{
	const struct xp_keys *keys = set->keys;
	struct xp_code_of_frame *known = &set->codes_of_frames[entry->frame];

	if (known->code && known->layer == entry->layer)
		return known->code;
	const char *labels[XP_MAX_KEYS] = { 0 };

	for (size_t i = 0; i < keys->count; i++)
		if (keys->items[i]->is_of_frame)
			labels[i] = keys->items[i]->of(set->profile, entry);
	const uint32_t code = xp_intern(&set->codes, labels);

	if (!entry->frame || !xp_frame_is_bare(xp_frame_at(set->profile->recording, entry->frame)))
		*known = (struct xp_code_of_frame){ .code = code, .layer = entry->layer };
	return code;
}

void xp_row_labels_find(struct xp_row_labels *set, const struct xp_entry *entries, size_t count,
                        struct xp_row_key *out)
{
	for (size_t i = 0; i < count; i++)
		out[i] = (struct xp_row_key){ .context = find_context(set, &entries[i]),
			                      .code = find_code(set, &entries[i]) };
}

void xp_row_labels_get(const struct xp_row_labels *set, struct xp_row_key key, const char **labels)
{
	const char *const *context = xp_intern_key(&set->contexts, key.context);
	const char *const *code = xp_intern_key(&set->codes, key.code);

	for (size_t i = 0; i < set->keys->count; i++)
		labels[i] = context[i] ?: code[i];
}

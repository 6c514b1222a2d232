// SPDX-License-Identifier: GPL-3.0-or-later
// Grouping a profile's entries into rows.
#include "lib/view/rows.h"

#include "lib/profile/spaces.h"

#define BATCH_ENTRIES 1024

/** A row is a pair: the labels that come from its frames, and the others. Each set has few. */
struct pair {
	uint32_t context, code;
};

struct grouper {
	struct xp_profile *profile;
	const struct xp_keys *keys;
	struct xp_intern contexts, codes, pairs;
	// Neighbouring entries mostly differ only in their frames.
	const char *context_labels[XP_MAX_KEYS];
	uint32_t context;
	struct memo {
		uint32_t code : 29, layer : 3;
	} * memos; // by frame
};

static uint32_t find_context(struct grouper *grouper, const struct xp_entry *entry)
{
	const struct xp_keys *keys = grouper->keys;

	for (size_t i = 0; i < keys->count; i++) {
		const char *label = keys->items[i]->is_of_frame
		                            ? NULL
		                            : keys->items[i]->of(grouper->profile, entry);

		if (label != grouper->context_labels[i])
			grouper->context = 0;
		grouper->context_labels[i] = label;
	}
	if (!grouper->context)
		grouper->context = xp_intern(&grouper->contexts, grouper->context_labels);
	return grouper->context;
}

static uint32_t find_code(struct grouper *grouper, const struct xp_entry *entry)
{
	const struct xp_keys *keys = grouper->keys;
	struct memo *memo = &grouper->memos[entry->frame];
	const char *labels[XP_MAX_KEYS] = { 0 };

	if (memo->code && memo->layer == entry->layer)
		return memo->code;
	for (size_t i = 0; i < keys->count; i++)
		if (keys->items[i]->is_of_frame)
			labels[i] = keys->items[i]->of(grouper->profile, entry);
	const uint32_t code = xp_intern(&grouper->codes, labels);

	if (!entry->frame ||
	    !xp_frame_is_bare(xp_frame_at(grouper->profile->recording, entry->frame)))
		*memo = (struct memo){ .code = code, .layer = entry->layer };
	return code;
}

/** Hashing pairs in batches hides the cache misses of a table with millions. */
static void add_entries(struct grouper *grouper, struct xp_rows *rows,
                        const struct xp_entry *entries, size_t count)
{
	struct pair pairs[BATCH_ENTRIES] = { 0 };
	uint32_t ids[BATCH_ENTRIES];

	for (size_t i = 0; i < count; i++)
		pairs[i] = (struct pair){ find_context(grouper, &entries[i]),
			                  find_code(grouper, &entries[i]) };
	xp_intern_all(&grouper->pairs, pairs, count, ids);
	for (size_t i = 0; i < count; i++) {
		if (ids[i] > rows->rows.count)
			XP_PUSH(&rows->rows,
			        (struct xp_row){ .first = &entries[i], .event = entries[i].event });
		xp_amount_add(&rows->rows.items[ids[i] - 1].amount, entries[i].amount);
	}
}

static void label_rows(const struct grouper *grouper, struct xp_rows *rows)
{
	const size_t nr_keys = rows->keys.count;

	rows->labels = xp_alloc(rows->rows.count * (nr_keys + 1), sizeof(char *));
	for (size_t i = 0; i < rows->rows.count; i++) {
		const struct pair *pair = xp_intern_key(&grouper->pairs, i + 1);
		const char *const *context = xp_intern_key(&grouper->contexts, pair->context);
		const char *const *code = xp_intern_key(&grouper->codes, pair->code);
		const char **labels = rows->labels + i * (nr_keys + 1);

		for (size_t key = 0; key < nr_keys; key++)
			labels[key] = context[key] ?: code[key];
		rows->rows.items[i].labels = labels;
	}
}

/** Rows of one event and value. Most rows of a long report have one or two samples. */
struct tie {
	double value;
	uint32_t event, id;
};

static int compare_ties(const void *left, const void *right)
{
	const struct tie *a = left, *b = right;

	return XP_ORDER(a->event, b->event) ?: XP_ORDER(b->value, a->value) ?: XP_ORDER(a->id, b->id);
}

/** Sort only the distinct values. Rows that tie keep their order. */
static void sort_rows(struct xp_rows *rows)
{
	const size_t count = rows->rows.count;
	XP_AUTO_FREE struct xp_row *unsorted = rows->rows.items;
	XP_AUTO_FREE uint32_t *tie_of_row = xp_alloc(count, sizeof(*tie_of_row));
	XP_AUTO_FREE uint32_t *next =
		xp_alloc(count + 1, sizeof(*next)); // by tie: a count, then an index
	struct xp_intern ids = { .key_size = offsetof(struct tie, id) };
	XP_ARRAY(struct tie) ties = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct tie tie = { .value = unsorted[i].amount.value, .event = unsorted[i].event };

		tie_of_row[i] = tie.id = xp_intern(&ids, &tie);
		if (!next[tie.id]++)
			XP_PUSH(&ties, tie);
	}
	if (ties.count)
		qsort(ties.items, ties.count, sizeof(struct tie), compare_ties);
	for (size_t i = 0, end = 0; i < ties.count; i++) {
		const size_t start = end;

		end += next[ties.items[i].id];
		next[ties.items[i].id] = start;
	}
	rows->rows.items = xp_alloc(count, sizeof(*unsorted));
	rows->rows.capacity = count;
	for (size_t i = 0; i < count; i++)
		rows->rows.items[next[tie_of_row[i]]++] = unsorted[i];
	xp_intern_clear(&ids);
	free(ties.items);
}

struct xp_rows *xp_rows_group_unsorted(struct xp_profile *profile, const struct xp_keys *keys)
{
	XP_AUTO_FREE struct memo *memos =
		xp_alloc(profile->recording->frames.count + 1, sizeof(*memos));
	struct xp_rows *rows = xp_alloc(1, sizeof(*rows));
	struct grouper grouper = {
		.profile = profile,
		.keys = keys,
		.contexts.key_size = keys->count * sizeof(char *),
		.codes.key_size = keys->count * sizeof(char *),
		.pairs.key_size = sizeof(struct pair),
		.memos = memos,
	};

	rows->keys = *keys;
	for (size_t i = 0; i < profile->entries.count; i += BATCH_ENTRIES)
		add_entries(&grouper, rows, profile->entries.items + i,
		            XP_MIN(profile->entries.count - i, BATCH_ENTRIES));
	label_rows(&grouper, rows);
	xp_intern_clear(&grouper.contexts);
	xp_intern_clear(&grouper.codes);
	xp_intern_clear(&grouper.pairs);
	return rows;
}

struct xp_rows *xp_rows_group(struct xp_profile *profile, const struct xp_keys *keys)
{
	struct xp_rows *rows = xp_rows_group_unsorted(profile, keys);

	sort_rows(rows);
	return rows;
}

void xp_rows_drop(struct xp_rows **rows)
{
	if (!*rows)
		return;
	free((*rows)->labels);
	free((*rows)->rows.items);
	free(XP_TAKE(*rows));
}

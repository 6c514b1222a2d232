// SPDX-License-Identifier: GPL-3.0-or-later
// Grouping a profile's entries into rows.
#include "lib/view/rows.h"

#include "lib/profile/spaces.h"

/** Neighbouring entries mostly differ only in their frames, so each frame remembers its row. */
struct grouper {
	struct xp_profile *profile;
	struct xp_rows *rows;
	struct xp_intern contexts; // the labels that do not come from frames
	const char *context_labels[XP_MAX_KEYS];
	uint32_t context;
	struct memo {
		uint32_t context, row;
	} * memos;
};

static void find_context(struct grouper *grouper, const struct xp_entry *entry)
{
	const struct xp_keys *keys = &grouper->rows->keys;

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
}

static uint32_t find_row(struct grouper *grouper, const struct xp_entry *entry)
{
	struct xp_rows *rows = grouper->rows;
	struct memo *memo = &grouper->memos[entry->frame];

	find_context(grouper, entry);
	if (entry->frame && memo->context == grouper->context)
		return memo->row;
	const char *labels[XP_MAX_KEYS + 1] = { 0 };

	for (size_t i = 0; i < rows->keys.count; i++)
		labels[i] = grouper->context_labels[i]
		                    ?: rows->keys.items[i]->of(grouper->profile, entry);
	*memo = (struct memo){ .context = grouper->context,
		               .row = xp_intern(&rows->groups, labels) - 1 };
	if (entry->frame &&
	    xp_frame_is_bare(xp_frame_at(grouper->profile->recording, entry->frame)))
		memo->context = 0;
	if (memo->row == rows->rows.count)
		XP_PUSH(&rows->rows, (struct xp_row){ .first = entry, .event = entry->event });
	return memo->row;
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

struct xp_rows *xp_rows_group(struct xp_profile *profile, const struct xp_keys *keys)
{
	XP_AUTO_FREE struct memo *memos =
		xp_alloc(profile->recording->frames.count + 1, sizeof(*memos));
	struct xp_rows *rows = xp_alloc(1, sizeof(*rows));
	struct grouper grouper = {
		.profile = profile,
		.rows = rows,
		.contexts.key_size = keys->count * sizeof(char *),
		.memos = memos,
	};

	rows->keys = *keys;
	rows->groups.key_size = (keys->count + 1) * sizeof(char *);
	for (size_t i = 0; i < profile->entries.count; i++) {
		const uint32_t row = find_row(&grouper, &profile->entries.items[i]);

		xp_amount_add(&rows->rows.items[row].amount, profile->entries.items[i].amount);
	}
	xp_intern_clear(&grouper.contexts);
	for (size_t i = 0; i < rows->rows.count; i++)
		rows->rows.items[i].labels = xp_intern_key(&rows->groups, i + 1);
	sort_rows(rows);
	return rows;
}

void xp_rows_drop(struct xp_rows **rows)
{
	if (!*rows)
		return;
	xp_intern_clear(&(*rows)->groups);
	free((*rows)->rows.items);
	free(XP_TAKE(*rows));
}

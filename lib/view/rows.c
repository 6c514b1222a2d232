// SPDX-License-Identifier: GPL-3.0-or-later
// Grouping a profile's entries into rows.
#include "lib/view/rows.h"

#include <math.h>

#include "lib/view/row_labels.h"

#define BATCH_ENTRIES 1024

/** Hashing keys in batches hides the cache misses of a table with millions. */
static void add_entries(struct xp_rows *rows, struct xp_row_labels *labels, struct xp_intern *known,
                        const struct xp_entry *entries, size_t count)
{
	struct xp_row_key keys[BATCH_ENTRIES];
	uint32_t ids[BATCH_ENTRIES];

	xp_row_labels_find(labels, entries, count, keys);
	xp_intern_all(known, keys, count, ids);
	for (size_t i = 0; i < count; i++) {
		if (ids[i] > rows->rows.count)
			XP_PUSH(&rows->rows,
			        (struct xp_row){ .first = &entries[i], .event = entries[i].event });
		xp_amount_add(&rows->rows.items[ids[i] - 1].amount, entries[i].amount);
	}
}

static void label_rows(struct xp_rows *rows, const struct xp_row_labels *labels,
                       const struct xp_intern *known)
{
	const size_t stride = rows->keys.count + 1;

	rows->labels = xp_alloc(rows->rows.count * stride, sizeof(char *));
	for (size_t i = 0; i < rows->rows.count; i++) {
		xp_row_labels_get(labels, *(const struct xp_row_key *)xp_intern_key(known, i + 1),
		                  rows->labels + i * stride);
		rows->rows.items[i].labels = rows->labels + i * stride;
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
		// The order in which a sum was added up must not decide a tie.
		struct tie tie = { .value = rint(unsorted[i].amount.value),
			           .event = unsorted[i].event };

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
	XP_AUTO(xp_row_labels) labels = xp_row_labels_new(profile, keys);
	struct xp_intern known = { .key_size = sizeof(struct xp_row_key) };
	struct xp_rows *rows = xp_alloc(1, sizeof(*rows));

	rows->keys = *keys;
	for (size_t i = 0; i < profile->entries.count; i += BATCH_ENTRIES)
		add_entries(rows, labels, &known, profile->entries.items + i,
		            XP_MIN(profile->entries.count - i, BATCH_ENTRIES));
	label_rows(rows, labels, &known);
	xp_intern_clear(&known);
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

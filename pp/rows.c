// SPDX-License-Identifier: GPL-3.0-or-later
// Grouping a profile's entries into rows.
#include "pp/rows.h"

#include <string.h>

static int compare_rows(const void *left, const void *right)
{
	const struct xp_row *a = left, *b = right;

	if (a->event != b->event)
		return a->event - b->event;
	if (a->amount.value != b->amount.value)
		return a->amount.value > b->amount.value ? -1 : 1;
	for (size_t i = 0; a->labels[i]; i++)
		if (a->labels[i] != b->labels[i])
			return strcmp(a->labels[i], b->labels[i]);
	return 0;
}

struct xp_rows *xp_rows_group(struct xp_profile *profile, const struct xp_keys *keys)
{
	struct xp_rows *rows = xp_alloc(1, sizeof(*rows));
	const char *labels[XP_MAX_KEYS + 1] = { 0 };

	rows->keys = *keys;
	rows->groups.key_size = (keys->count + 1) * sizeof(*labels);
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];

		for (size_t key = 0; key < keys->count; key++)
			labels[key] = keys->items[key]->of(profile, entry);
		const uint32_t index = xp_intern(&rows->groups, labels) - 1;

		if (index == rows->rows.count)
			XP_PUSH(&rows->rows,
			        (struct xp_row){ .first = entry, .event = entry->event });
		xp_amount_add(&rows->rows.items[index].amount, entry->amount);
	}
	for (size_t i = 0; i < rows->rows.count; i++)
		rows->rows.items[i].labels = xp_intern_key(&rows->groups, i + 1);
	if (rows->rows.count)
		qsort(rows->rows.items, rows->rows.count, sizeof(struct xp_row), compare_rows);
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

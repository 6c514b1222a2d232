// SPDX-License-Identifier: GPL-3.0-or-later
// What changed in the waits. They are exact, so a change need only be large enough to matter.
#include "pp/diff/wait_changes.h"

#include <glib.h>
#include <math.h>

#include "lib/profile/labels.h"
#include "lib/profile/off_cpu/sleep.h"
#include "lib/view/waits/tables.h"
#include "pp/diff/stable_names.h"

#define MIN_PERCENT_OF_ROW 10
#define MIN_MS_PER_SECOND 5
// A guest that seldom runs can wake much later, and still wait for little of its time.
#define MIN_P99_FACTOR 2
#define MIN_P99_CHANGE_US 1000
#define MIN_WAITS_FOR_P99 100

struct change {
	const char *labels[XP_NR_WAIT_FIELDS];
	double rates[2], p99_us[2];
	uint64_t counts[2];
	int verdict; // -1, 0 or 1
};

static int judge(const struct change *change)
{
	const double *rates = change->rates, *p99_us = change->p99_us;

	if (fabs(rates[1] - rates[0]) >=
	    fmax(MIN_MS_PER_SECOND, rates[0] * MIN_PERCENT_OF_ROW / 100))
		return XP_ORDER(rates[1], rates[0]);
	if (XP_MIN(change->counts[0], change->counts[1]) >= MIN_WAITS_FOR_P99 &&
	    fabs(p99_us[1] - p99_us[0]) >= MIN_P99_CHANGE_US &&
	    fmax(p99_us[0], p99_us[1]) >= MIN_P99_FACTOR * fmin(p99_us[0], p99_us[1]))
		return XP_ORDER(p99_us[1], p99_us[0]);
	return 0;
}

/** Growth, then shrinkage, then the rest; the largest first in each. */
static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	int order = XP_ORDER(!a->verdict, !b->verdict)
	                    ?: XP_ORDER(b->verdict, a->verdict)
	                    ?: XP_ORDER(fabs(b->rates[1] - b->rates[0]), fabs(a->rates[1] - a->rates[0]));

	for (size_t i = 0; !order && i < XP_NR_WAIT_FIELDS; i++)
		order = a->labels[i] ? strverscmp(a->labels[i], b->labels[i]) : 0;
	return order;
}

typedef XP_ARRAY(struct change) change_array;

/** A domain whose waits only one side knows would seem to have changed. */
static void leave_out_unknown(struct xp_profile *const *profiles)
{
	g_autoptr(GHashTable) unknown = g_hash_table_new(g_str_hash, g_str_equal);

	for (int side = 0; side < 2; side++)
		for (uint32_t i = 1; i < profiles[side]->recording->domains.count; i++)
			if (!xp_waits_are_known(profiles[side], i))
				g_hash_table_add(unknown,
				                 (char *)xp_stable_domain_label(profiles[side], i));
	for (int side = 0; side < 2; side++)
		for (uint32_t i = 1; i < profiles[side]->recording->domains.count; i++)
			profiles[side]->domains[i].is_left_out |= g_hash_table_contains(
				unknown, xp_stable_domain_label(profiles[side], i));
}

/** Returns the side's total. Labels are the first profile's. */
static double add_side(struct xp_profile *const *profiles, int side,
                       const struct xp_wait_grouping *grouping, struct xp_intern *ids,
                       change_array *changes)
{
	XP_AUTO(xp_wait_rows) rows = xp_wait_rows_group(profiles[side], grouping);
	const double recorded_us = (double)XP_MAX(profiles[side]->waits.recorded_us, 1);
	double total = 0;

	for (size_t i = 0; i < rows->rows.count; i++) {
		const struct xp_wait_row *row = &rows->rows.items[i];
		struct change blank = { .p99_us = { NAN, NAN } };

		for (size_t field = 0; field < XP_NR_WAIT_FIELDS; field++)
			if (row->labels[field])
				blank.labels[field] = xp_label(profiles[0], row->labels[field]);
		const uint32_t index = xp_intern(ids, blank.labels) - 1;

		if (index == changes->count)
			XP_PUSH(changes, blank);
		changes->items[index].rates[side] += row->sum.ns / recorded_us;
		changes->items[index].counts[side] = row->sum.count;
		changes->items[index].p99_us[side] = xp_wait_quantile_us(&row->sum, 0.99);
		total += row->sum.ns / recorded_us;
	}
	return total;
}

static void add_row(struct xp_table *table, const struct xp_wait_grouping *grouping,
                    const struct change *change)
{
	static const char *const verdicts[] = { "less", "noise", "more" };

	xp_table_number(table, change->rates[0]);
	xp_table_number(table, change->rates[1]);
	xp_table_number(table, change->rates[1] - change->rates[0]);
	xp_table_number(table, change->p99_us[0]);
	xp_table_number(table, change->p99_us[1]);
	xp_table_text(table, verdicts[change->verdict + 1]);
	for (size_t i = 0; i < grouping->count; i++)
		xp_table_text(table, change->labels[grouping->fields[i]]);
}

struct xp_wait_changes xp_compare_waits(struct xp_profile *const *profiles,
                                        struct xp_wait_grouping grouping, bool all)
{
	struct xp_intern ids = { .key_size = XP_NR_WAIT_FIELDS * sizeof(char *) };
	struct xp_wait_changes result = { .table = xp_table_new() };
	change_array changes = { 0 };

	leave_out_unknown(profiles);
	grouping.name = xp_stable_domain_label;
	result.before = add_side(profiles, 0, &grouping, &ids, &changes);
	result.after = add_side(profiles, 1, &grouping, &ids, &changes);
	for (size_t i = 0; i < changes.count; i++) {
		changes.items[i].verdict = judge(&changes.items[i]);
		result.nr_real += changes.items[i].verdict != 0;
	}
	if (changes.count)
		qsort(changes.items, changes.count, sizeof(*changes.items), compare_changes);
	xp_table_column(result.table, "before", XP_COLUMN_MS);
	xp_table_column(result.table, "after", XP_COLUMN_MS);
	xp_table_column(result.table, "change", XP_COLUMN_MS);
	xp_table_column(result.table, "p99_before_us", XP_COLUMN_COUNT);
	xp_table_column(result.table, "p99_after_us", XP_COLUMN_COUNT);
	xp_table_column(result.table, "verdict", XP_COLUMN_TEXT);
	xp_wait_key_columns(result.table, &grouping);
	for (size_t i = 0; i < changes.count && (all || changes.items[i].verdict); i++)
		add_row(result.table, &grouping, &changes.items[i]);
	xp_intern_clear(&ids);
	free(changes.items);
	return result;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Waits as tables, and what a reader should know of them.
#include "lib/view/waits/tables.h"

#include <inttypes.h>
#include <math.h>

#include "lib/profile/labels.h"
#include "lib/profile/time/clock_text.h"
#include "lib/view/json.h"

#define US_PER_S 1e6

void xp_wait_key_columns(struct xp_table *table, const struct xp_wait_grouping *grouping)
{
	for (size_t i = 0; i < grouping->count; i++) {
		const enum xp_wait_field field = grouping->fields[i];

		xp_table_column(table, xp_wait_field_names[field],
		                field == XP_WAIT_VCPU || field == XP_WAIT_CPU ? XP_COLUMN_DIGITS
		                                                              : XP_COLUMN_TEXT);
	}
}

static void add_length_columns(struct xp_table *table, const struct xp_profile *profile)
{
	static const char *const names[] = { "waits", "median_us", "p99_us", "longest_us" };

	for (size_t i = 0; i < XP_COUNT(names); i++)
		xp_table_column(table, names[i], XP_COLUMN_COUNT);
	// Seconds since the start mean little across several recordings.
	if (profile->merged.nr_recordings)
		xp_table_column(table, "longest_at", XP_COLUMN_TEXT);
	else
		xp_table_column(table, "longest_at_s", XP_COLUMN_DIGITS);
}

/** @sum is NULL if they are unknown. */
static void add_length_cells(struct xp_table *table, struct xp_profile *profile,
                             const struct xp_wait_sum *sum)
{
	const uint64_t start_us = profile->recording->start_ns / 1000;
	const bool has_lengths = sum && sum->count;

	xp_table_number(table, sum ? (double)sum->count : NAN);
	xp_table_number(table, has_lengths ? xp_wait_quantile_us(sum, 0.5) : NAN);
	xp_table_number(table, has_lengths ? xp_wait_quantile_us(sum, 0.99) : NAN);
	xp_table_number(table, has_lengths ? (double)sum->longest_us : NAN);
	if (!has_lengths) {
		xp_table_text(table, "");
		return;
	}
	if (profile->merged.nr_recordings) {
		XP_AUTO_FREE char *time = xp_utc_time_text(sum->longest_from_us * 1000);

		xp_table_text(table, xp_label(profile, time));
		return;
	}
	const uint64_t at_ms = (XP_MAX(sum->longest_from_us, start_us) - start_us) / 1000;

	xp_table_text(table, xp_label_format(profile, "%" PRIu64 ".%03" PRIu64, at_ms / 1000,
	                                     at_ms % 1000));
}

struct xp_table *xp_waits_table(struct xp_profile *profile, const struct xp_wait_grouping *grouping,
                                enum xp_table_format format)
{
	XP_AUTO(xp_wait_rows) rows = xp_wait_rows_group(profile, grouping);
	const bool has_thief = xp_wait_grouping_has(grouping, XP_WAIT_THIEF);
	const bool has_kind = has_thief && format != XP_TABLE_TEXT;
	const bool has_share = has_thief || xp_wait_grouping_has(grouping, XP_WAIT_CPU);
	struct xp_table *table = xp_table_new();

	xp_wait_key_columns(table, grouping);
	if (has_kind)
		xp_table_column(table, "thief_kind", XP_COLUMN_TEXT);
	xp_table_column(table, "ms", XP_COLUMN_MS);
	xp_table_column(table, "percent", XP_COLUMN_PERCENT);
	if (has_share)
		xp_table_column(table, "share", XP_COLUMN_PERCENT);
	add_length_columns(table, profile);
	for (size_t i = 0; i < rows->rows.count; i++) {
		const struct xp_wait_row *row = &rows->rows.items[i];
		const double ns = row->is_known ? row->sum.ns : NAN;

		for (size_t key = 0; key < grouping->count; key++)
			xp_table_text(table, row->labels[grouping->fields[key]]);
		if (has_kind)
			xp_table_text(table, xp_thief_kind_names[row->kind]);
		xp_table_number(table, ns / XP_NS_PER_MS);
		xp_table_number(table, 100 * ns / row->existed_ns);
		if (has_share)
			xp_table_number(table, 100 * ns / row->waited_ns);
		add_length_cells(table, profile, row->is_known ? &row->sum : NULL);
	}
	return table;
}

/** The labels of the domains that have waits which may be any of their selected vCPUs'. */
static GHashTable *find_uncertain(struct xp_profile *profile)
{
	GHashTable *labels = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < profile->waits.cells.count; i++) {
		const struct xp_wait_key *key = &profile->waits.cells.items[i].key;

		if ((key->vcpu == XP_SEVERAL && xp_cpu_is_selected(profile, key->cpu)) ||
		    xp_filters_cannot_tell(profile, key))
			g_hash_table_add(labels, (void *)profile->domains[key->domain].label);
	}
	return labels;
}

static double left_out_ms(struct xp_profile *profile)
{
	double ns = 0;

	for (size_t i = 0; i < profile->waits.cells.count; i++)
		if (xp_filters_cannot_tell(profile, &profile->waits.cells.items[i].key))
			ns += profile->waits.cells.items[i].sum.ns;
	return ns / XP_NS_PER_MS;
}

struct xp_table *xp_with_vcpus_waits(struct xp_table *vcpus, struct xp_profile *profile)
{
	XP_AUTO(xp_table) plain = vcpus;
	XP_AUTO(xp_wait_rows) rows = xp_wait_rows_group(profile, &xp_by_domain_and_vcpu);
	g_autoptr(GHashTable) uncertain = find_uncertain(profile);
	struct xp_intern ids = { .key_size = 2 * sizeof(char *) };
	struct xp_table *table = xp_table_new();
	const size_t width = plain->columns.count;

	for (size_t i = 0; i < rows->rows.count; i++)
		xp_intern(&ids, rows->rows.items[i].labels);
	memcpy(XP_EXTEND(&table->columns, width), plain->columns.items,
	       width * sizeof(struct xp_column));
	add_length_columns(table, profile);
	for (size_t first = 0; first < plain->cells.count; first += width) {
		const union xp_cell *cells = plain->cells.items + first;
		const char *own[] = { cells[0].text,
			              xp_label_of_number(profile, (uint32_t)cells[1].number) };
		const uint32_t id = xp_intern_find(&ids, own);
		const bool is_known = profile->waits.is_known &&
		                      !g_hash_table_contains(uncertain, own[0]) &&
		                      (!id || rows->rows.items[id - 1].is_known);

		memcpy(XP_EXTEND(&table->cells, width), cells, width * sizeof(*cells));
		add_length_cells(table, profile,
		                 !is_known ? NULL
		                 : id      ? &rows->rows.items[id - 1].sum
		                           : &(struct xp_wait_sum){ 0 });
	}
	xp_intern_clear(&ids);
	return table;
}

void xp_wait_note_lines(struct xp_profile *profile, GPtrArray *lines)
{
	const struct xp_waits *waits = &profile->waits;
	const double unrecorded_s = (double)xp_profile_covered_ns(profile) / XP_NS_PER_S -
	                            (double)waits->recorded_us / US_PER_S;

	if (profile->sample_filter)
		g_ptr_array_add(
			lines,
			xp_format("Note:     --%s does not filter these tables, which are of whole "
		                  "vCPUs; it does filter --waiting --by=process,symbol",
		                  profile->sample_filter));
	if (!waits->is_known) {
		g_ptr_array_add(lines,
		                xp_format("Note:     waits and their thieves are unknown: %s",
		                          profile->source.sees_xen
		                                  ? "the schedule was not recorded"
		                                  : "only the sampler sees the schedule"));
		return;
	}
	if (waits->lost >= 0.5)
		g_ptr_array_add(
			lines,
			xp_format("Note:     %.0f of %.0f context switches were lost; waits "
		                  "among them are not counted, and their time is [unknown]'s",
		                  waits->lost, waits->switches));
	if (waits->merged_us)
		g_ptr_array_add(
			lines,
			xp_format("Note:     %.1f s of the schedule passed --schedule-rate; their "
		                  "waits are timed to a second, and may lack a CPU or a vCPU",
		                  (double)waits->merged_us / US_PER_S));
	if (left_out_ms(profile))
		g_ptr_array_add(lines, xp_format("Note:     %.1f ms of waits have no %s, and so "
		                                 "are left out by the filter",
		                                 left_out_ms(profile),
		                                 !profile->cpus   ? "vCPU"
		                                 : profile->vcpus ? "CPU or no vCPU"
		                                                  : "CPU"));
	// A running session's schedule is always a little behind.
	if (unrecorded_s > 0.5)
		g_ptr_array_add(lines,
		                xp_format("Note:     %.1f s have no schedule, and so no waits",
		                          unrecorded_s));
}

struct json_object *xp_schedule_json(struct xp_profile *profile)
{
	const struct xp_waits *waits = &profile->waits;

	if (!waits->is_known)
		return NULL;
	struct json_object *object = json_object_new_object();

	json_object_object_add(object, "switches", xp_json_number(waits->switches, 0));
	json_object_object_add(object, "lost", xp_json_number(waits->lost, 0));
	json_object_object_add(object, "recorded_ms",
	                       xp_json_number((double)waits->recorded_us / 1000, 3));
	json_object_object_add(object, "merged_ms",
	                       xp_json_number((double)waits->merged_us / 1000, 3));
	json_object_object_add(object, "left_out_ms", xp_json_number(left_out_ms(profile), 3));
	return object;
}

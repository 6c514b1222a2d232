// SPDX-License-Identifier: GPL-3.0-or-later
// A series as a table.
#include "lib/view/time/series_table.h"

#include <math.h>

#include "lib/profile/labels.h"
#include "lib/profile/time/clock_text.h"
#include "lib/view/columns.h"
#include "lib/view/rows.h"

static const char bar[] = "####################";

/** The intervals that make one row. */
struct time_row {
	uint64_t shown_ns, covered_ns;
	struct xp_amount amount;
	double peak_rate;
	uint32_t top_domain;
	double top_value;
	const char *label; // once it is needed
};

struct lister {
	struct xp_profile *profile;
	enum xp_table_format format;
	struct xp_table *table;
	XP_ARRAY(struct time_row) rows;
};

const char *xp_series_time_label(struct xp_profile *profile, uint64_t shown_ns,
                                 enum xp_table_format format)
{
	const struct xp_session_info *session = &profile->recording->session;
	const struct xp_grid *grid = &profile->scope.grid;
	const bool has_ms = grid->step_ns % XP_NS_PER_S || grid->origin_ns % XP_NS_PER_S;

	if (!session->start_unix_ns || (grid->counts_seconds && format == XP_TABLE_TEXT))
		return xp_label_format(profile, "%.*f", has_ms ? 3 : 0,
		                       (double)shown_ns / XP_NS_PER_S);
	const uint64_t unix_ns =
		grid->counts_seconds ? xp_unix_ns(profile->recording, session->start_ns + shown_ns)
				     : shown_ns;
	XP_AUTO_FREE char *text = format == XP_TABLE_TEXT ? xp_local_time_text(unix_ns, has_ms)
	                                                  : xp_utc_time_text(unix_ns);

	return xp_label(profile, text);
}

static void make_rows(struct lister *lister, const double *rates)
{
	struct xp_profile *profile = lister->profile;
	const struct xp_grid *grid = &profile->scope.grid;
	XP_AUTO_FREE uint32_t *row_of = xp_alloc(profile->intervals.count, sizeof(*row_of));
	struct xp_intern starts = { .key_size = sizeof(uint64_t) };

	for (size_t i = 0; i < profile->intervals.count; i++) {
		const struct xp_time_step *interval = &profile->intervals.items[i];
		const uint64_t shown_ns = xp_grid_floor(grid, grid->row_ns, interval->shown_ns);

		row_of[i] = xp_intern(&starts, &shown_ns) - 1;
		if (row_of[i] >= lister->rows.count)
			XP_PUSH(&lister->rows,
			        (struct time_row){ .shown_ns = shown_ns, .peak_rate = NAN });
		struct time_row *row = &lister->rows.items[row_of[i]];

		row->covered_ns += interval->covered_ns;
		row->peak_rate = fmax(row->peak_rate, rates[i]);
	}
	for (size_t i = 0; i < profile->entries.count; i++)
		profile->entries.items[i].interval = row_of[profile->entries.items[i].interval];
	xp_intern_clear(&starts);
}

static void sum_rows(struct lister *lister)
{
	const struct xp_profile *profile = lister->profile;
	struct xp_intern cells = { .key_size = 2 * sizeof(uint32_t) };
	XP_ARRAY(double) values = { 0 };

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];
		struct time_row *row = &lister->rows.items[entry->interval];
		const uint32_t index =
			xp_intern(&cells, (uint32_t[]){ entry->interval, entry->domain }) - 1;

		if (index >= values.count)
			XP_PUSH(&values, 0);
		values.items[index] += entry->amount.value;
		xp_amount_add(&row->amount, entry->amount);
		if (values.items[index] > row->top_value) {
			row->top_value = values.items[index];
			row->top_domain = entry->domain;
		}
	}
	xp_intern_clear(&cells);
	free(values.items);
}

static void add_rate_column(const struct lister *lister, const char *of_clock, const char *of_count)
{
	if (xp_is_timed(lister->profile, lister->profile->event))
		xp_table_column(lister->table, of_clock, XP_COLUMN_PERCENT);
	else
		xp_table_column(lister->table, of_count, XP_COLUMN_COUNT);
}

static void add_rate(const struct lister *lister, uint32_t event, double rate)
{
	const bool is_timed = xp_is_timed(lister->profile, lister->profile->event);

	xp_table_number(lister->table, xp_is_timed(lister->profile, event) != is_timed
	                                       ? NAN
	                                       : rate * (is_timed ? 100 : XP_NS_PER_S));
}

static void add_first_columns(const struct lister *lister)
{
	xp_table_column(lister->table, "time", XP_COLUMN_TEXT);
	xp_table_column(lister->table, "seconds", XP_COLUMN_MS);
	xp_table_column(lister->table, "samples", XP_COLUMN_COUNT);
	xp_table_column(lister->table, "ms", XP_COLUMN_MS);
	add_rate_column(lister, "cpu_percent", "per_second");
}

static void add_first_cells(const struct lister *lister, struct time_row *row, uint32_t event,
                            struct xp_amount amount)
{
	// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each interval has a row
	if (!row->label)
		row->label = xp_series_time_label(lister->profile, row->shown_ns, lister->format);
	xp_table_text(lister->table, row->label);
	xp_table_number(lister->table, (double)row->covered_ns / XP_NS_PER_S);
	xp_table_number(lister->table, amount.samples);
	xp_table_number(lister->table, xp_ms(lister->profile, event, amount.value));
	add_rate(lister, event, amount.value / row->covered_ns);
}

static double height_of(const struct time_row *row)
{
	return isnan(row->peak_rate) ? 0 : row->peak_rate;
}

static int compare_times(const void *left, const void *right)
{
	return XP_ORDER(((const struct time_row *)left)->shown_ns,
	                ((const struct time_row *)right)->shown_ns);
}

static int compare_heights(const void *left, const void *right)
{
	return XP_ORDER(height_of(right), height_of(left)) ?: compare_times(left, right);
}

/** For people, a hole must not look like a quiet time or like no time at all. */
static void add_hole(const struct lister *lister, const struct time_row *before,
                     const struct time_row *after)
{
	const uint64_t from_ns = before->shown_ns + lister->profile->scope.grid.row_ns;
	struct xp_table *table = lister->table;

	if (from_ns >= after->shown_ns)
		return;
	xp_table_text(table, xp_series_time_label(lister->profile, from_ns, lister->format));
	for (size_t i = 1; i + 2 < table->columns.count; i++)
		xp_table_number(table, NAN);
	xp_table_text(table, "");
	xp_table_text(table, "[not recorded]");
}

static void list_times(struct lister *lister, size_t top)
{
	struct xp_profile *profile = lister->profile;
	const bool has_peaks = profile->scope.grid.step_ns < profile->scope.grid.row_ns;
	const bool is_text = lister->format == XP_TABLE_TEXT;
	struct time_row *rows = lister->rows.items;
	double highest = 0;

	sum_rows(lister);
	for (size_t i = 0; i < lister->rows.count; i++)
		highest = fmax(highest, height_of(&rows[i]));
	qsort(rows, lister->rows.count, sizeof(*rows), top ? compare_heights : compare_times);
	if (has_peaks)
		add_rate_column(lister, "peak_percent", "peak_per_second");
	if (is_text)
		xp_table_column(lister->table, has_peaks ? "peak" : "load", XP_COLUMN_TEXT);
	xp_table_column(lister->table, "top_domain", XP_COLUMN_TEXT);
	for (size_t i = 0; i < XP_MIN(lister->rows.count, top ?: SIZE_MAX); i++) {
		const size_t length =
			highest ? lround(height_of(&rows[i]) / highest * strlen(bar)) : 0;

		if (is_text && i && !top)
			add_hole(lister, &rows[i - 1], &rows[i]);
		add_first_cells(lister, &rows[i], profile->event, rows[i].amount);
		if (has_peaks)
			add_rate(lister, profile->event, rows[i].peak_rate);
		if (is_text)
			xp_table_text(lister->table,
			              bar + strlen(bar) - XP_MIN(length, strlen(bar)));
		xp_table_text(lister->table, profile->domains[rows[i].top_domain].label);
	}
}

static int compare_groups(const void *left, const void *right, void *times)
{
	const struct xp_row *a = left, *b = right;
	const struct time_row *rows = times;

	return compare_times(&rows[a->first->interval], &rows[b->first->interval])
	               ?: XP_ORDER(a->event, b->event) ?: XP_ORDER(b->amount.value, a->amount.value)
	               ?: XP_ORDER(a->first, b->first);
}

static void list_groups(struct lister *lister, const struct xp_keys *keys, size_t top)
{
	XP_AUTO(xp_rows) groups = xp_rows_group(lister->profile, keys);
	const size_t time = xp_keys_find(keys, "time");
	struct xp_keys others = { 0 };

	for (size_t key = 0; key < keys->count; key++)
		if (key != time)
			others.items[others.count++] = keys->items[key];
	xp_key_columns(lister->table, &others);
	if (!top)
		qsort_r(groups->rows.items, groups->rows.count, sizeof(struct xp_row),
		        compare_groups, lister->rows.items);
	for (size_t i = 0; i < XP_MIN(groups->rows.count, top ?: SIZE_MAX); i++) {
		const struct xp_row *group = &groups->rows.items[i];

		add_first_cells(lister, &lister->rows.items[group->first->interval], group->event,
		                group->amount);
		for (size_t key = 0; key < keys->count; key++)
			if (key != time)
				xp_table_text(lister->table, group->labels[key]);
	}
}

struct xp_table *xp_series_table(struct xp_profile *profile, const struct xp_keys *keys,
                                 const double *rates, enum xp_table_format format, size_t top)
{
	struct lister lister = { .profile = profile, .format = format, .table = xp_table_new() };

	make_rows(&lister, rates);
	add_first_columns(&lister);
	if (keys->count > 1)
		list_groups(&lister, keys, top);
	else if (lister.rows.count)
		list_times(&lister, top);
	free(lister.rows.items);
	return lister.table;
}

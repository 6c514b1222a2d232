// SPDX-License-Identifier: GPL-3.0-or-later
// What `top` shows of waits.
#include "pp/top/waits.h"

#include <glib.h>

#include "lib/view/waits/rows.h"

#define MUCH_PERCENT 5

void xp_view_add_waits(struct xp_view *view, struct xp_profile *profile)
{
	XP_AUTO(xp_wait_rows) rows = xp_wait_rows_group(profile, &xp_by_domain_and_thief);

	if (!profile->waits.is_known) {
		view->heading = xp_format("  Waits are unknown: this session has no schedule.");
		return;
	}
	view->heading = xp_format("%7s %8s %10s %10s %10s  %s", "wait%", "waits", "median_us",
	                          "p99_us", "longest_us", "domain < thief");
	for (size_t i = 0; i < XP_MIN(rows->rows.count, XP_MAX_VIEW_ROWS); i++) {
		const struct xp_wait_row *row = &rows->rows.items[i];
		const struct xp_wait_sum *sum = &row->sum;
		GString *text = g_string_new(" ");
		char *label = xp_format("%s < %s", row->labels[XP_WAIT_DOMAIN],
		                        row->labels[XP_WAIT_THIEF]);

		g_string_append_printf(text, "%6.1f %8.0f",
		                       100 * sum->ns / XP_MAX(row->existed_ns, sum->ns + 1),
		                       (double)sum->count);
		if (sum->count)
			g_string_append_printf(
				text, " %10.0f %10.0f %10.0f", xp_wait_quantile_us(sum, 0.5),
				xp_wait_quantile_us(sum, 0.99), (double)sum->longest_us);
		else
			g_string_append_printf(text, " %10s %10s %10s", "-", "-", "-");
		g_string_append_printf(text, "  %s", label);
		XP_PUSH(&view->rows,
		        (struct xp_view_row){ .label = label, .text = g_string_free(text, false) });
	}
}

void xp_view_name_thieves(struct xp_view *view, struct xp_profile *profile)
{
	XP_AUTO(xp_wait_rows) rows = xp_wait_rows_group(profile, &xp_by_domain_and_thief);
	g_autoptr(GHashTable) thieves = g_hash_table_new(g_str_hash, g_str_equal);

	// Backwards, so that the worst stays.
	for (size_t i = rows->rows.count; i--;) {
		const struct xp_wait_row *row = &rows->rows.items[i];

		if (100 * row->waited_ns > MUCH_PERCENT * row->existed_ns)
			g_hash_table_insert(thieves, (char *)row->labels[XP_WAIT_DOMAIN],
			                    (char *)row->labels[XP_WAIT_THIEF]);
	}
	for (size_t i = 0; i < view->rows.count; i++) {
		struct xp_view_row *row = &view->rows.items[i];
		const char *thief = g_hash_table_lookup(thieves, row->label);

		if (!thief)
			continue;
		XP_AUTO_FREE char *text = row->text;

		row->text = xp_format("%s < %s", text, thief);
	}
}

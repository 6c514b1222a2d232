// SPDX-License-Identifier: GPL-3.0-or-later
// Printing an interval of `stat` as text, JSON or CSV.
#pragma once

#include "coordinator/stat/figures.h"
#include "lib/view/table.h"

struct xp_stat_view {
	enum xp_table_format format;
	char **domains;     // the words that choose them, or NULL for all
	bool has_intervals; // so each row has its time
	bool by_name;       // calls in place of domains; JSON and a whole run's text have both
	size_t top;         // how many calls, or 0 for all
};

/** JSON takes one line. CSV has its heading only in the first interval. */
void xp_stat_print(const struct xp_stat_interval *interval, const struct xp_stat_view *view,
                   FILE *out);

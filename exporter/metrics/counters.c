// SPDX-License-Identifier: GPL-3.0-or-later
// Adding up the recordings' figures as counters.
#include "exporter/metrics/counters.h"

#include <math.h>
#include <string.h>

#include "exporter/metrics/figures.h"

#define MAX_LINE_BYTES 4096
#define MAX_OVERFLOW_SERIES 16

struct series {
	double closed, open;
	double shown; // the most that those two have been together
	unsigned int misses;
};

struct xp_counters {
	GTree *families[XP_NR_FAMILIES]; // of struct series, by labels
};

static gint compare_labels(gconstpointer a, gconstpointer b, gpointer unused)
{
	(void)unused;
	return strcmp(a, b);
}

struct xp_counters *xp_counters_new(void)
{
	struct xp_counters *counters = xp_alloc(1, sizeof(*counters));

	for (size_t i = 0; i < XP_NR_FAMILIES; i++)
		counters->families[i] = g_tree_new_full(compare_labels, NULL, g_free, g_free);
	return counters;
}

void xp_counters_drop(struct xp_counters **counters)
{
	for (size_t i = 0; *counters && i < XP_NR_FAMILIES; i++)
		g_tree_unref((*counters)->families[i]);
	free(XP_TAKE(*counters));
}

/** NULL if it is new, and @family has @limit already. */
static struct series *find_series(GTree *family, const char *labels, int limit)
{
	struct series *series = g_tree_lookup(family, labels);

	if (!series && g_tree_nnodes(family) < limit) {
		series = g_new0(struct series, 1);
		g_tree_insert(family, g_strdup(labels), series);
	}
	return series;
}

static void add_line(struct xp_counters *counters, const char *line, bool is_open)
{
	g_auto(GStrv) fields = g_strsplit(line, "\t", -1);
	guint64 family;

	if (g_strv_length(fields) != 4 ||
	    !g_ascii_string_to_unsigned(fields[0], 10, 0, XP_NR_FAMILIES - 1, &family, NULL))
		return;
	GTree *tree = counters->families[family];
	const double value = g_ascii_strtod(fields[3], NULL);
	struct series *series = find_series(tree, fields[1], XP_MAX_SERIES - MAX_OVERFLOW_SERIES)
	                                ?: find_series(tree, fields[2], XP_MAX_SERIES);

	if (!series || !isfinite(value))
		return;
	*(is_open ? &series->open : &series->closed) += fmax(value, 0);
	series->misses = 0;
}

static void settle(GTree *family, bool is_open)
{
	g_autoptr(GPtrArray) gone = g_ptr_array_new();

	for (GTreeNode *node = g_tree_node_first(family); node; node = g_tree_node_next(node)) {
		struct series *series = g_tree_node_value(node);

		series->shown = fmax(series->shown, series->closed + series->open);
		series->open = 0;
		if (!is_open && series->misses++ == XP_MAX_MISSES)
			g_ptr_array_add(gone, g_tree_node_key(node));
	}
	for (size_t i = 0; i < gone->len; i++)
		g_tree_remove(family, gone->pdata[i]);
}

void xp_counters_add(struct xp_counters *counters, GBytes *figures, bool is_open)
{
	size_t size;
	const char *text = g_bytes_get_data(figures, &size);

	for (const char *end; size && (end = memchr(text, '\n', size)); text = end + 1) {
		g_autofree char *line = g_strndup(text, XP_MIN(end - text, MAX_LINE_BYTES));

		add_line(counters, line, is_open);
		size -= end + 1 - text;
	}
	for (size_t i = 0; i < XP_NR_FAMILIES; i++)
		settle(counters->families[i], is_open);
}

void xp_print_family(GString *out, const char *name, const char *help)
{
	g_string_append_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
	                       g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

void xp_counters_print(const struct xp_counters *counters, GString *out)
{
	for (size_t i = 0; i < XP_NR_FAMILIES; i++) {
		GTreeNode *node = g_tree_node_first(counters->families[i]);

		if (node)
			xp_print_family(out, xp_families[i].name, xp_families[i].help);
		for (; node; node = g_tree_node_next(node)) {
			const char *labels = g_tree_node_key(node);
			const struct series *series = g_tree_node_value(node);

			g_string_append_printf(out, "%s%s%s%s %.15g\n", xp_families[i].name,
			                       *labels ? "{" : "", labels, *labels ? "}" : "",
			                       series->shown);
		}
	}
}

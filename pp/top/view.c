// SPDX-License-Identifier: GPL-3.0-or-later
// What `top` shows: the rows at one level of domain, process and function.
#include "pp/top/view.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "lib/profile/load.h"
#include "lib/profile/merge/sources.h"
#include "lib/profile/time/clock_text.h"
#include "lib/view/rows.h"
#include "pp/top/waits.h"

#define WINDOW_NS (5 * XP_NS_PER_S)
#define MAX_BAR_CELLS 20
#define MIN_NAME_CELLS 14

static const char *const level_keys[] = { "domain", "process", "symbol,layer,image", "domain" };

static bool is_on_path(struct xp_profile *profile, const struct xp_entry *entry, void *context)
{
	const struct xp_view *view = context;

	for (size_t level = 0; level < XP_MIN(view->level, XP_VIEW_FUNCTIONS); level++)
		if (g_strcmp0(xp_key_named(level_keys[level])->of(profile, entry),
		              view->path[level]))
			return false;
	return true;
}

static void clear_rows(struct xp_view *view)
{
	for (size_t i = 0; i < view->rows.count; i++) {
		free(view->rows.items[i].label);
		free(view->rows.items[i].text);
	}
	view->rows.count = 0;
	free(XP_TAKE(view->title));
	free(XP_TAKE(view->heading));
}

/** A domain's or a process's row. */
struct sums {
	const char *label;
	double layers[XP_NR_LAYERS];  // in percent of one CPU
	const struct xp_times *times; // of a guest's vCPUs, or NULL
};

struct layout {
	unsigned int states; // a bit for each that has a column
	bool has_xen, sees_xen;
	int bar_cells;
	double whole; // of all rows
};

static double total_of(const struct sums *sums)
{
	double total = 0;

	for (size_t layer = 0; layer < XP_NR_LAYERS; layer++)
		total += sums->layers[layer];
	return total;
}

static void add_figure(GString *text, int width, double value)
{
	if (isnan(value))
		g_string_append_printf(text, " %*s", width, "?");
	else
		g_string_append_printf(text, " %*.1f", width, value);
}

static char *layered_text(const struct layout *layout, const struct sums *sums)
{
	static const char marks[] = {
		[XP_LAYER_XEN] = 'x',  [XP_LAYER_KERNEL] = 'k', [XP_LAYER_USER] = 'u',
		[XP_LAYER_IDLE] = '.', [XP_LAYER_LOST] = '?',   [XP_LAYER_UNOBSERVED] = '?'
	};
	const double *layers = sums->layers;
	GString *text = g_string_new(NULL);
	char bar[MAX_BAR_CELLS + 1] = "";
	double filled = 0;

	add_figure(text, 6, total_of(sums));
	if (layout->has_xen)
		add_figure(text, 6,
		           layout->sees_xen || layers[XP_LAYER_XEN] ? layers[XP_LAYER_XEN] : NAN);
	for (size_t layer = XP_LAYER_KERNEL; layer <= XP_LAYER_IDLE; layer++)
		add_figure(text, 6, layers[layer]);
	add_figure(text, 6, layers[XP_LAYER_LOST] + layers[XP_LAYER_UNOBSERVED]);
	for (enum xp_vcpu_state state = 0; state < XP_NR_STATES; state++) {
		if (!(layout->states & XP_STATE_BIT(state)))
			continue;
		if (sums->times)
			add_figure(text, 5,
			           100 * xp_time_in(sums->times, state) /
			                   xp_time_existed(sums->times));
		else
			g_string_append_printf(text, " %5s", "-");
	}
	for (int layer = 0, cell = 0; layer < XP_NR_LAYERS; layer++)
		for (filled += layers[layer];
		     cell < layout->bar_cells &&
		     cell + 0.5 < filled / layout->whole * layout->bar_cells;)
			bar[cell++] = marks[layer];
	g_string_append_printf(text, " %-*s %s", layout->bar_cells, bar,
	                       *sums->label ? sums->label : "(no process)");
	return g_string_free(text, false);
}

static void lay_out(struct xp_view *view, struct layout *layout)
{
	static const char *const names[XP_NR_STATES] = { "run%", "wait%", "blkd%", "offl%",
		                                         "unkn%" };
	GString *heading = g_string_new(NULL);

	g_string_printf(heading, "  total%s kernel   user   idle unseen",
	                layout->has_xen ? "    xen" : "");
	for (enum xp_vcpu_state state = 0; state < XP_NR_STATES; state++)
		if (layout->states & XP_STATE_BIT(state))
			g_string_append_printf(heading, " %5s", names[state]);
	layout->bar_cells =
		CLAMP(view->columns - (int)heading->len - MIN_NAME_CELLS, 0, MAX_BAR_CELLS);
	g_string_append_printf(heading, " %*s %s", layout->bar_cells, "", level_keys[view->level]);
	view->heading = g_string_free(heading, false);
}

static struct sums *sums_for(GHashTable *by_label, const char *label)
{
	struct sums *sums = g_hash_table_lookup(by_label, label);

	if (!sums) {
		sums = g_new0(struct sums, 1);
		sums->label = label;
		g_hash_table_insert(by_label, (void *)label, sums);
	}
	return sums;
}

static int compare_sums(const void *left, const void *right)
{
	const struct sums *a = left, *b = right;

	return XP_ORDER(total_of(b), total_of(a)) ?: strcmp(a->label, b->label);
}

static void add_layered_rows(struct xp_view *view, struct xp_profile *profile, double scale)
{
	const struct xp_key *key = xp_key_named(level_keys[view->level]);
	g_autoptr(GHashTable) by_label = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct layout layout = {
		.states = view->level == XP_VIEW_DOMAINS ? xp_known_states(profile) : 0,
		.has_xen = !profile->source.is_local,
		.sees_xen = profile->source.sees_xen,
	};

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];

		sums_for(by_label, key->of(profile, entry))->layers[entry->layer] +=
			entry->amount.value * scale;
		layout.whole += entry->amount.value * scale;
	}
	// A guest that is paused has no entry, and should still be seen.
	for (uint32_t i = 1; layout.states && i < profile->recording->domains.count; i++) {
		const struct xp_domain_totals *domain = &profile->domains[i];

		if (i != profile->host && (xp_time_existed(&domain->times) > 0 ||
		                           g_hash_table_contains(by_label, domain->label)))
			sums_for(by_label, domain->label)->times = &domain->times;
	}
	lay_out(view, &layout);
	g_autoptr(GList) rows = g_list_sort(g_hash_table_get_values(by_label), compare_sums);

	for (const GList *row = rows; row && view->rows.count < XP_MAX_VIEW_ROWS; row = row->next) {
		const struct sums *sums = row->data;

		XP_PUSH(&view->rows, (struct xp_view_row){ .label = xp_format("%s", sums->label),
		                                           .text = layered_text(&layout, sums) });
	}
}

static void add_function_rows(struct xp_view *view, struct xp_profile *profile,
                              const struct xp_keys *keys, double scale)
{
	XP_AUTO(xp_rows) rows = xp_rows_group(profile, keys);

	view->heading = xp_format("%7s  %-10s  %-24s  %s", "total", "layer", "image", "function");
	for (size_t i = 0; i < XP_MIN(rows->rows.count, XP_MAX_VIEW_ROWS); i++) {
		const char *const *labels = rows->rows.items[i].labels;
		g_autofree char *image = g_path_get_basename(*labels[2] ? labels[2] : "-");
		struct xp_view_row *row = XP_EXTEND(&view->rows, 1);

		row->label = xp_format("%s\t%s\t%s", labels[0], labels[1], labels[2]);
		row->text = xp_format("%7.1f  %-10s  %-24s  %s",
		                      rows->rows.items[i].amount.value * scale, labels[1], image,
		                      labels[0]);
	}
}

static char *describe(const struct xp_profile *profile, bool is_in_cpus)
{
	const struct xp_session_info *session = &profile->recording->session;
	GString *title = g_string_new(session->host);

	g_string_append_printf(title, "%s%s ", title->len ? ": " : "",
	                       profile->scope.window.is_set || profile->merged.nr_hosts ? "the last"
	                                                                                : "all");
	if (xp_has_times(profile))
		g_string_append_printf(title, "%.1f s",
		                       (double)xp_profile_covered_ns(profile) / XP_NS_PER_S);
	else
		g_string_append(title, "samples");
	// A history stands still in a gap, and that must show.
	if (profile->merged.nr_hosts) {
		XP_AUTO_FREE char *end = xp_local_time_text(
			xp_unix_ns(profile->recording, profile->recording->end_ns), false);

		g_string_append_printf(title, " to %s", strchr(end, ' ') + 1);
	}
	g_string_append_printf(title, " by %s, in percent of %s; ", session->source,
	                       is_in_cpus ? "one CPU" : session->events[0].name);
	if (session->nr_cpus)
		g_string_append_printf(title, "%u CPUs, ", session->nr_cpus);
	if (xp_knows_loss(profile))
		g_string_append_printf(title, "%" PRIu64 " lost", profile->recording->totals.lost);
	else
		g_string_append(title, "? lost");
	return g_string_free(title, false);
}

/** The window is placed by the last load's length, and placed again only if that was far out. */
static struct xp_error *load_window(struct xp_view *view, const char *path, struct xp_profile **out)
{
	const struct xp_sources sources = { .path = path,
		                            .images = &(struct xp_image_options){ 0 } };
	const bool wants_waits = view->level == XP_VIEW_DOMAINS || view->level == XP_VIEW_WAITS;

	if (xp_sources_are_several(&sources)) {
		view->is_live = true;
		return xp_sources_load(&sources,
		                       &(struct xp_scope){ .period = xp_period_last(WINDOW_NS),
		                                           .wants_waits = wants_waits },
		                       out);
	}
	for (int tries = 2; tries--;) {
		const uint64_t from_ns = view->window_from_ns;
		const struct xp_scope scope = {
			.window = { .is_set = from_ns, .from_ns = from_ns, .to_ns = UINT64_MAX },
			.wants_waits = wants_waits,
		};

		xp_profile_drop(out);
		XP_TRY(xp_profile_load(path, &scope, NULL, out));
		const struct xp_recording *recording = (*out)->recording;
		const uint64_t length = recording->end_ns - recording->start_ns;

		view->is_live = recording->is_running;
		view->window_from_ns = view->is_live ? XP_MAX(length, WINDOW_NS) - WINDOW_NS : 0;
		if (from_ns <= view->window_from_ns &&
		    view->window_from_ns - from_ns < WINDOW_NS / 2)
			break;
	}
	return NULL;
}

static bool is_first_event(struct xp_profile *profile, const struct xp_entry *entry, void *context)
{
	return !entry->event && is_on_path(profile, entry, context);
}

struct xp_error *xp_view_load(struct xp_view *view, const char *recording)
{
	XP_AUTO(xp_profile) profile = NULL;
	struct xp_keys keys;

	XP_TRY(load_window(view, recording, &profile));
	if (view->level == XP_VIEW_DOMAINS && xp_is_one_machine(profile)) {
		free(view->path[XP_VIEW_DOMAINS]);
		view->path[XP_VIEW_DOMAINS] = xp_format("%s", profile->domains[1].label);
		view->level = XP_VIEW_PROCESSES;
	}
	XP_TRY(xp_keys_parse(level_keys[view->level], &keys));

	const bool is_in_cpus = xp_is_timed(profile, 0) && xp_has_times(profile);
	const double scale = is_in_cpus ? 100.0 / XP_MAX(xp_profile_covered_ns(profile), 1)
	                                : xp_percent(profile, 0, 1);

	xp_profile_filter(profile, is_first_event, view);
	clear_rows(view);
	view->title = describe(profile, is_in_cpus);
	if (view->level == XP_VIEW_WAITS)
		xp_view_add_waits(view, profile);
	else if (view->level == XP_VIEW_FUNCTIONS)
		add_function_rows(view, profile, &keys, scale);
	else
		add_layered_rows(view, profile, scale);
	if (view->level == XP_VIEW_DOMAINS)
		xp_view_name_thieves(view, profile);
	return NULL;
}

size_t xp_view_cursor(const struct xp_view *view)
{
	for (size_t i = 0; i < view->rows.count; i++)
		if (!g_strcmp0(view->rows.items[i].label, view->path[view->level]))
			return i;
	return 0;
}

void xp_view_move(struct xp_view *view, long rows)
{
	if (!view->rows.count)
		return;
	const long to = CLAMP((long)xp_view_cursor(view) + rows, 0, (long)view->rows.count - 1);

	free(view->path[view->level]);
	view->path[view->level] = xp_format("%s", view->rows.items[to].label);
}

void xp_view_clear(struct xp_view *view)
{
	clear_rows(view);
	free(view->rows.items);
	for (size_t level = 0; level < XP_NR_VIEW_LEVELS; level++)
		free(view->path[level]);
}

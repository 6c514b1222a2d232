// SPDX-License-Identifier: GPL-3.0-or-later
// The tables and header lines of time off the CPU.
#include "lib/view/off_cpu/blocked.h"

#include <inttypes.h>
#include <math.h>

#include "lib/profile/labels.h"
#include "lib/profile/off_cpu/sleep.h"
#include "lib/view/columns.h"
#include "lib/view/tree.h"

#define MAX_LISTED_DOMAINS 8

struct ranked {
	struct xp_amount amount;
	uint32_t id; // of a node or a domain
};

typedef XP_ARRAY(struct ranked) ranking;

static int heaviest_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return XP_ORDER(b->amount.value, a->amount.value) ?: XP_ORDER(a->id, b->id);
}

static void rank(ranking *list, size_t limit)
{
	if (list->count)
		qsort(list->items, list->count, sizeof(*list->items), heaviest_first);
	list->count = XP_MIN(list->count, limit);
}

static bool is_chosen(const struct xp_profile *profile, uint32_t domain)
{
	return domain != profile->host && !profile->domains[domain].is_left_out &&
	       profile->domains[domain].off_cpu.existed_ns;
}

struct xp_table *xp_sleep_table(struct xp_profile *profile)
{
	static const char *const times[] = { "idle_ms", "io_wait_ms", "unknown_ms", "qemu_ms",
		                             "threads_ms" };
	struct xp_table *table = xp_table_new();
	ranking domains = { 0 };

	xp_table_column(table, "domain", XP_COLUMN_TEXT);
	for (size_t i = 0; i < XP_COUNT(times); i++)
		xp_table_column(table, times[i], XP_COLUMN_MS);
	xp_table_column(table, "io_wait_percent", XP_COLUMN_PERCENT);
	xp_table_column(table, "surveyed_percent", XP_COLUMN_PERCENT);
	xp_table_column(table, "note", XP_COLUMN_TEXT);
	for (uint32_t domain = 1; domain < profile->recording->domains.count; domain++) {
		const struct xp_off_cpu_times *own = &profile->domains[domain].off_cpu;

		if (is_chosen(profile, domain))
			XP_PUSH(&domains,
			        (struct ranked){ .amount.value = own->threads_ns + own->qemu_ns,
			                         .id = domain });
	}
	rank(&domains, SIZE_MAX);
	for (size_t i = 0; i < domains.count; i++) {
		const uint32_t domain = domains.items[i].id;
		const struct xp_domain_totals *totals = &profile->domains[domain];
		const struct xp_sleep sleep = xp_sleep_of(profile, domain);
		const double ns[XP_COUNT(times)] = { sleep.idle_ns, sleep.io_wait_ns,
			                             sleep.unknown_ns, sleep.qemu_ns,
			                             sleep.threads_ns };
		const char *why = xp_why_unsurveyed(profile, domain);

		xp_table_text(table, totals->label);
		for (size_t k = 0; k < XP_COUNT(ns); k++)
			xp_table_number(table, ns[k] / XP_NS_PER_MS);
		xp_table_number(table,
		                100 * sleep.io_wait_ns / fmax(xp_time_sum(&totals->times), 1));
		xp_table_number(
			table,
			fmin(100 * totals->off_cpu.surveyed_ns / totals->off_cpu.existed_ns, 100));
		xp_table_text(table,
		              why ? xp_label_format(profile, "unknown: %s", why) : xp_no_label);
	}
	free(domains.items);
	return table;
}

static ranking heaviest_nodes(const struct xp_tree *tree, const struct xp_profile *profile,
                              size_t limit)
{
	XP_AUTO_FREE struct xp_amount *self = xp_tree_self(tree, profile);
	ranking nodes = { 0 };

	for (uint32_t node = 1; node <= tree->nodes.count; node++)
		if (self[node].value > 0)
			XP_PUSH(&nodes, (struct ranked){ .amount = self[node], .id = node });
	rank(&nodes, limit);
	return nodes;
}

struct xp_table *xp_stacks_table(struct xp_profile *profile, size_t limit)
{
	XP_AUTO(xp_tree) tree = xp_tree_build(profile);
	const ranking nodes = heaviest_nodes(tree, profile, limit);
	struct xp_table *table = xp_table_new();
	g_autoptr(GString) text = g_string_new(NULL);
	uint32_t path[XP_MAX_PATH_LENGTH];

	xp_table_column(table, "stack", XP_COLUMN_TEXT);
	xp_amount_columns(table);
	for (size_t i = 0; i < nodes.count; i++) {
		g_string_truncate(text, 0);
		for (size_t k = xp_tree_path(tree, nodes.items[i].id, path); k--;)
			g_string_append_printf(text, "%s%s", xp_function_at(tree, path[k])->name,
			                       k ? ";" : "");
		xp_table_text(table, xp_label(profile, text->str));
		xp_amount_cells(table, profile, profile->event, nodes.items[i].amount);
	}
	free(nodes.items);
	return table;
}

void xp_stacks_print(struct xp_profile *profile, size_t limit, FILE *out)
{
	XP_AUTO(xp_tree) tree = xp_tree_build(profile);
	const ranking nodes = heaviest_nodes(tree, profile, limit);
	uint32_t path[XP_MAX_PATH_LENGTH];

	for (size_t i = 0; i < nodes.count; i++) {
		const struct xp_amount amount = nodes.items[i].amount;
		const size_t length = xp_tree_path(tree, nodes.items[i].id, path);

		fprintf(out, "%s  %.2f%%, %.1f ms, %" PRIu64 " sample%s", i ? "\n" : "",
		        xp_percent(profile, profile->event, amount.value),
		        amount.value / XP_NS_PER_MS, amount.samples,
		        amount.samples == 1 ? "" : "s");
		for (size_t k = length; k--;)
			if (xp_function_is_heading(xp_function_at(tree, path[k])))
				fprintf(out, "%s %s", k == length - 1 ? ":" : ",",
				        xp_function_at(tree, path[k])->name);
		putc('\n', out);
		for (size_t k = 0; k < length; k++) {
			const struct xp_function *function = xp_function_at(tree, path[k]);

			if (!xp_function_is_heading(function))
				fprintf(out, "      %s%s%s%s\n", function->name,
				        *function->image ? " (" : "", basename(function->image),
				        *function->image ? ")" : "");
		}
	}
	free(nodes.items);
}

char *xp_unknown_off_cpu(const struct xp_profile *profile)
{
	const unsigned int shown = profile->scope.states;
	GString *text = g_string_new(NULL);
	size_t count = 0;

	for (uint32_t domain = 1;
	     shown & XP_SHOW_BLOCKED && domain < profile->recording->domains.count; domain++) {
		const char *why =
			is_chosen(profile, domain) ? xp_why_unsurveyed(profile, domain) : NULL;

		if (why && ++count <= MAX_LISTED_DOMAINS)
			g_string_append_printf(text, "%s %s (%s)",
			                       count > 1 ? "," : "blocked threads of",
			                       profile->domains[domain].label, why);
	}
	if (count > MAX_LISTED_DOMAINS)
		g_string_append_printf(text, " and %zu more", count - MAX_LISTED_DOMAINS);
	if (shown && !profile->waits.is_known)
		g_string_append_printf(
			text, "%s%s, which need the sampler, without --no-waits", count ? "; " : "",
			shown == XP_SHOW_BLOCKED   ? "waits for QEMU"
			: shown == XP_SHOW_WAITING ? "where vCPUs waited"
						   : "waits for QEMU, and where vCPUs waited");
	return g_string_free(text, !text->len);
}

void xp_shown_lines(const struct xp_profile *profile, GPtrArray *lines)
{
	static const char *const kinds[] = {
		[XP_SHOW_WAITING] = "vCPUs' waits for a CPU, by where they lost it",
		[XP_SHOW_BLOCKED] = "threads' uninterruptible sleep, and vCPUs' waits for QEMU",
		[XP_SHOW_OFF_CPU] =
			"time off the CPU: waits for a CPU or QEMU, and uninterruptible sleep",
		[XP_SHOW_WALL_CLOCK] =
			"wall-clock time: running, waiting and blocked, but not idle",
	};
	g_autofree char *unknown = xp_unknown_off_cpu(profile);

	if (profile->scope.states)
		g_ptr_array_add(lines, xp_format("Shown:    %s", kinds[profile->scope.states]));
	if (unknown)
		g_ptr_array_add(lines, xp_format("Unknown:  %s", unknown));
}

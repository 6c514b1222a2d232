// SPDX-License-Identifier: GPL-3.0-or-later
// Printing an interval of `stat` as text, JSON or CSV.
#include "coordinator/stat/print.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/view/json.h"

struct printing {
	const struct xp_stat_interval *interval;
	const struct xp_stat_view *view;
	const struct xp_stat_figures *figures;
	GPtrArray *texts; // that tables point to
	struct xp_table *table;
	bool is_heading; // so a row adds its columns, and no cells
	FILE *out;
};

static const char *keep(struct printing *printing, char *text)
{
	g_ptr_array_add(printing->texts, text);
	return text;
}

static void put_text(struct printing *printing, const char *column, enum xp_column_type type,
                     const char *text)
{
	if (printing->is_heading)
		xp_table_column(printing->table, column, type);
	else
		xp_table_text(printing->table, text);
}

static void put_number(struct printing *printing, const char *column, enum xp_column_type type,
                       double number)
{
	if (printing->is_heading)
		xp_table_column(printing->table, column, type);
	else
		xp_table_number(printing->table, number);
}

static void put_decimal(struct printing *printing, const char *column, int decimals, double number)
{
	put_text(printing, column, XP_COLUMN_DIGITS,
	         isfinite(number) ? keep(printing, xp_format("%.*f", decimals, number)) : "");
}

static void put_domain(struct printing *printing, const struct xp_stat_totals *totals)
{
	const struct xp_stat_view *view = printing->view;

	if (view->has_intervals && view->format != XP_TABLE_JSON)
		put_decimal(printing, "time", 3, (double)printing->interval->to_ns / XP_NS_PER_S);
	put_text(printing, "domain", XP_COLUMN_TEXT, totals->word);
	if (view->format != XP_TABLE_TEXT)
		put_number(printing, "domid", XP_COLUMN_COUNT,
		           totals->domain && totals->domain->domid != XP_STAT_IDLE_DOMID
		                   ? (double)totals->domain->domid
		                   : NAN);
}

static void put_work(struct printing *printing, const struct xp_stat_totals *totals)
{
	static const char *const columns[][2] = {
		[XP_STAT_HYPERCALL] = { "hypercalls", "hypercall_ms" },
		[XP_STAT_EXIT] = { "exits", "exit_ms" },
		[XP_STAT_EVENT] = { "events_received", "event_ms" },
		[XP_STAT_SWITCH] = { "switches", "switch_ms" },
	};

	put_number(printing, "cpu_ms", XP_COLUMN_MS, totals->cpu_ms);
	for (size_t kind = 0; kind < XP_COUNT(columns); kind++) {
		if (kind == XP_STAT_EVENT)
			put_number(printing, "events_sent", XP_COLUMN_COUNT, totals->events_sent);
		put_number(printing, columns[kind][0], XP_COLUMN_COUNT, totals->counts[kind]);
		put_number(printing, columns[kind][1], XP_COLUMN_MS, totals->ms[kind]);
	}
}

static const char *event_column(struct printing *printing, const char *event)
{
	char *name = xp_format("%s", event);

	return keep(printing, g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_'));
}

static void put_hardware(struct printing *printing, const struct xp_stat_totals *totals)
{
	const struct xp_stat_events *events = &printing->interval->events;

	for (uint32_t i = 0; i < events->count; i++)
		put_number(printing,
		           printing->is_heading ? event_column(printing, events->items[i].name)
		                                : "",
		           XP_COLUMN_COUNT, totals->hardware[i]);
	if (printing->figures->has_ipc)
		put_decimal(printing, "ipc", 2, totals->ipc);
	if (printing->figures->has_misses) {
		put_decimal(printing, "mpki", 2, totals->mpki);
		put_number(printing, "miss_percent", XP_COLUMN_PERCENT, totals->miss_percent);
	}
	if (printing->view->format != XP_TABLE_TEXT)
		put_number(printing, "counted_percent", XP_COLUMN_PERCENT, totals->counted_percent);
}

static void put_call(struct printing *printing, const struct xp_stat_call *call)
{
	static const char *const kinds[XP_STAT_KINDS] = {
		[XP_STAT_HYPERCALL] = "hypercall", [XP_STAT_EXIT] = "exit",
		[XP_STAT_EVENT] = "event",         [XP_STAT_SWITCH] = "switch",
		[XP_STAT_SUBCALL] = "subcall",
	};
	const double ticks_per_us = printing->interval->info.cpu_khz / 1000.0;
	const double count = (double)call->sum.count, us = (double)call->sum.ticks / ticks_per_us;

	put_domain(printing, call->of);
	put_text(printing, "kind", XP_COLUMN_TEXT, kinds[call->kind]);
	put_number(printing, "count", XP_COLUMN_COUNT, count);
	put_number(printing, "ms", XP_COLUMN_MS, us / 1000);
	put_decimal(printing, "mean_us", 2, us / count);
	// Xen keeps the longest in 32 bits, and may miss one that ends while it is read.
	put_decimal(printing, "max_us", 2,
	            call->sum.longest && call->sum.longest < UINT32_MAX
	                    ? (double)call->sum.longest / ticks_per_us
	                    : NAN);
	put_text(printing, "name", XP_COLUMN_TEXT, call->name);
}

static void begin_table(struct printing *printing)
{
	printing->table = xp_table_new();
	printing->is_heading = true;
}

static void end_table(struct printing *printing)
{
	const enum xp_table_format format = printing->view->format;
	XP_AUTO_FREE char *text = NULL;
	size_t size;
	FILE *memory = open_memstream(&text, &size);

	xp_table_print(printing->table, format, memory);
	fclose(memory);
	xp_table_drop(&printing->table);
	if (format != XP_TABLE_JSON) {
		const bool has_heading = format == XP_TABLE_TEXT || !printing->interval->from_ns;

		fputs(has_heading ? text : strchr(text, '\n') + 1, printing->out);
		return;
	}
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		fputs(line + strspn(line, " "), printing->out);
}

static void print_domains(struct printing *printing, bool has_work, bool has_hardware)
{
	const struct xp_stat_figures *figures = printing->figures;

	begin_table(printing);
	for (size_t row = 0; row <= figures->domains.count; row++, printing->is_heading = false) {
		const struct xp_stat_totals *totals =
			row ? &figures->domains.items[row - 1] : &(struct xp_stat_totals){ 0 };

		put_domain(printing, totals);
		if (has_work)
			put_work(printing, totals);
		if (has_hardware)
			put_hardware(printing, totals);
	}
	end_table(printing);
}

static void print_calls(struct printing *printing)
{
	const struct xp_stat_figures *figures = printing->figures;
	const size_t shown = XP_MIN(figures->calls.count, printing->view->top ?: SIZE_MAX);

	begin_table(printing);
	put_call(printing, &(struct xp_stat_call){ .of = &(struct xp_stat_totals){ 0 } });
	printing->is_heading = false;
	for (size_t i = 0; i < shown; i++)
		put_call(printing, &figures->calls.items[i]);
	end_table(printing);
	if (printing->view->format == XP_TABLE_TEXT && shown < figures->calls.count)
		fprintf(printing->out, "  ... and %zu more; --top=0 shows all\n",
		        figures->calls.count - shown);
}

static double seconds_of(const struct xp_stat_interval *interval)
{
	return (double)(interval->to_ns - interval->from_ns) / XP_NS_PER_S;
}

static void print_json(struct printing *printing)
{
	const struct xp_stat_interval *interval = printing->interval;
	const GPtrArray *notes = printing->figures->notes;
	FILE *out = printing->out;

	fprintf(out,
	        "{\"time\":%.6f,\"seconds\":%.6f,\"cpus\":%u,\"lost\":%" PRIu64 ",\"unknown\":[",
	        (double)interval->to_ns / XP_NS_PER_S, seconds_of(interval), interval->nr_cpus,
	        interval->lost);
	for (size_t i = 0; i < notes->len; i++) {
		fputs(i ? "," : "", out);
		xp_json_print_string(notes->pdata[i], out);
	}
	fputs("],\"domains\":", out);
	print_domains(printing, true, true);
	fputs(",\"rows\":", out);
	print_calls(printing);
	fputs("}\n", out);
}

/** Later intervals tell only of a loss. CSV has no place for these, so they go to stderr. */
static void print_notes(const struct printing *printing)
{
	const struct xp_stat_interval *interval = printing->interval;
	const GPtrArray *notes = printing->figures->notes;
	const bool is_text = printing->view->format == XP_TABLE_TEXT;
	FILE *out = is_text ? printing->out : stderr;

	if (is_text && !printing->view->has_intervals)
		fprintf(out, "Counted: %.2f s on %u CPUs, %" PRIu64 " lost\n", seconds_of(interval),
		        interval->nr_cpus, interval->lost);
	if (interval->lost)
		fprintf(out,
		        "Lost:    %" PRIu64
		        " calls, events and switches of new vCPUs, for which Xen "
		        "had no room yet\n",
		        interval->lost);
	for (size_t i = 0; !interval->from_ns && i < notes->len; i++)
		fprintf(out, "Unknown: %s\n", (const char *)notes->pdata[i]);
}

static void print_text(struct printing *printing)
{
	fputs("\nWhat each domain had Xen do\n", printing->out);
	print_domains(printing, true, false);
	fputs("\nHardware events, with Xen's work for each domain\n", printing->out);
	print_domains(printing, false, true);
	fputs("\nBy name, the most time first\n", printing->out);
	print_calls(printing);
}

void xp_stat_print(const struct xp_stat_interval *interval, const struct xp_stat_view *view,
                   FILE *out)
{
	XP_AUTO(xp_stat_figures) figures = xp_stat_figures_new(interval, view->domains);
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(free);
	struct printing printing = {
		.interval = interval, .view = view, .figures = figures, .texts = texts, .out = out
	};

	if (view->format == XP_TABLE_JSON) {
		print_json(&printing);
		return;
	}
	print_notes(&printing);
	if (view->by_name)
		print_calls(&printing);
	else if (view->format == XP_TABLE_CSV || view->has_intervals)
		print_domains(&printing, true, true);
	else
		print_text(&printing);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof report`.
#include "pp/report/report.h"

#include <limits.h>

#include "lib/findings/findings.h"
#include "lib/profile/labels.h"
#include "lib/profile/spaces.h"
#include "lib/view/columns.h"
#include "lib/view/domain_tables.h"
#include "lib/view/graph.h"
#include "lib/view/json.h"
#include "lib/view/off_cpu/blocked.h"
#include "lib/view/rows.h"
#include "lib/view/summary.h"
#include "lib/view/waits/tables.h"
#include "pp/cli/inputs.h"
#include "pp/cli/selection_options.h"
#include "pp/cli/table_options.h"
#include "pp/cli/state_options.h"
#include "pp/cli/warnings.h"
#include "pp/report/series.h"

#define DEFAULT_KEYS "domain,layer,image,symbol"
#define OFF_CPU_KEYS "domain,process,state,device,symbol"
#define OVERVIEW_SYMBOLS 20
#define OVERVIEW_STACKS 5
#define LISTED_STACKS 100

static struct {
	char *by, *format, *callers, *callees, *interval;
	int top;
	int bill, waiting, call_graph;
} options;

static char by_help[600];

/** Before main(), as --help shows the list. */
static __attribute__((constructor)) void list_keys(void)
{
	snprintf(by_help, sizeof(by_help), "what a row is: %s", xp_key_names());
}

static const struct poptOption report_options[] = {
	{ "by", 'b', POPT_ARG_STRING, &options.by, 0, by_help, "KEY,..." },
	{ "interval", '\0', POPT_ARG_STRING, &options.interval, 0,
	  "the length of a row of --by=time, such as 5s or 1m", "LENGTH" },
	{ "format", 'f', POPT_ARG_STRING, &options.format, 0, "text, json or csv", "FORMAT" },
	{ "top", 'n', POPT_ARG_INT, &options.top, 0, "show only the first N rows", "N" },
	{ "bill", '\0', POPT_ARG_NONE, &options.bill, 0,
	  "what each guest costs, with the work that Xen and dom0 do for it", NULL },
	{ "waiting", '\0', POPT_ARG_NONE, &options.waiting, 0,
	  "each vCPU's states, its waits for a CPU and who took that; --by may give domain, vcpu, "
	  "thief or cpu. Other keys, and the call graph, tell where it lost the CPU",
	  NULL },
	{ "callers", '\0', POPT_ARG_STRING, &options.callers, 0, "who calls a function", "SYMBOL" },
	{ "callees", '\0', POPT_ARG_STRING, &options.callees, 0, "what a function calls",
	  "SYMBOL" },
	{ "call-graph", 'g', POPT_ARG_NONE, &options.call_graph, 0,
	  "every function's total, callers and callees", NULL },
	XP_STATE_OPTIONS,
	XP_SELECTION_OPTIONS,
	POPT_TABLEEND
};

static const char bill_title[] =
	"The bill: what each domain costs the host\n"
	"  backend: work done for it in other domains, such as its network, disks and QEMU\n"
	"  shared:  work of Xen, dom0 or a driver domain that is for no one guest\n"
	"  estimated: the part of the total whose guest is inferred, as for xenstored";

static const char sleep_title[] =
	"How each domain slept\n"
	"  idle, io_wait: its vCPUs' blocked time, without and with I/O pending in its kernel\n"
	"  qemu:    their time waiting for QEMU to emulate a port or a device's memory\n"
	"  threads: its threads' time in uninterruptible sleep, all added up";

/** For people, numbers come before names of any length. The overview is briefer still. */
static struct xp_table *rows_table(struct xp_profile *profile, const struct xp_keys *keys,
                                   enum xp_table_format format, bool is_overview)
{
	XP_AUTO(xp_rows) rows = xp_rows_group(profile, keys);
	const bool is_text = format == XP_TABLE_TEXT;
	const int image = is_overview ? xp_keys_find(keys, "image") : -1;
	int room = options.top ?: is_overview ? OVERVIEW_SYMBOLS : INT_MAX;
	struct xp_table *table = xp_table_new();

	if (is_text)
		xp_amount_columns(table);
	xp_key_columns(table, keys);
	if (!is_text)
		xp_amount_columns(table);
	XP_RESERVE(&table->cells, XP_MIN(rows->rows.count, (size_t)room) * table->columns.count);
	for (size_t i = 0; i < rows->rows.count && room; i++) {
		const struct xp_row *row = &rows->rows.items[i];

		if (is_overview && !profile->scope.states && row->first->layer >= XP_LAYER_IDLE)
			continue;
		if (is_text)
			xp_amount_cells(table, profile, row->event, row->amount);
		for (int key = 0; row->labels[key]; key++)
			xp_table_text(table,
			              key == image ? basename(row->labels[key]) : row->labels[key]);
		if (!is_text)
			xp_amount_cells(table, profile, row->event, row->amount);
		room--;
	}
	return table;
}

static void print_section(const char *title, struct xp_table *table)
{
	printf("\n%s%s", title ?: "", title ? "\n" : "");
	xp_table_print(table, XP_TABLE_TEXT, stdout);
	xp_table_drop(&table);
}

static void print_member(const char *name, struct xp_table *table, const char *after)
{
	printf("\"%s\": ", name);
	xp_table_print(table, XP_TABLE_JSON, stdout);
	puts(after);
	xp_table_drop(&table);
}

/** A row for each unnamed address would push every function off the overview. */
static const char *symbol_or_unnamed(struct xp_profile *profile, const struct xp_entry *entry)
{
	if (entry->frame && !xp_entry_has_only_space(profile, entry) &&
	    !xp_frame_has_function(profile, entry->frame))
		return "[unnamed]";
	return xp_entry_symbol_label(profile, entry);
}

static void print_overview(struct xp_profile *profile, struct xp_keys keys,
                           const struct xp_findings *findings)
{
	static const struct xp_key symbol = { .name = "symbol",
		                              .of = symbol_or_unnamed,
		                              .is_of_frame = true };
	XP_AUTO_FREE char *title = xp_format(
		"%s by %slayer%s",
		xp_is_timed(profile, profile->event) ? "CPU time (percent and ms)" : "Events",
		profile->source.is_local ? "" : "domain and ",
		profile->has_host ? ", and how each domain's vCPUs spent their time" : "");

	// The domain is the first.
	if (xp_is_one_machine(profile))
		memmove(keys.items, keys.items + 1, --keys.count * sizeof(const struct xp_key *));
	keys.items[xp_keys_find(&keys, symbol.name)] = &symbol;
	xp_summary_print(profile, stdout);
	print_section(title, xp_overview_table(profile));
	if (xp_has_backends(profile))
		print_section(bill_title, xp_bill_table(profile));
	print_section("Hottest symbols, idle aside",
	              rows_table(profile, &keys, XP_TABLE_TEXT, true));
	xp_findings_print(findings, stdout);
}

static void print_summary(struct xp_profile *profile)
{
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(free);

	xp_summary_print(profile, stdout);
	if (options.waiting)
		xp_wait_note_lines(profile, lines);
	for (guint i = 0; i < lines->len; i++)
		puts(lines->pdata[i]);
}

static void print_waits(struct xp_profile *profile, const char *title,
                        const struct xp_wait_grouping *grouping)
{
	struct xp_table *table = xp_waits_table(profile, grouping, XP_TABLE_TEXT);

	xp_table_keep_first(table, options.top ?: INT_MAX);
	print_section(title, table);
}

static struct xp_table *vcpus_table(struct xp_profile *profile)
{
	return xp_with_vcpus_waits(xp_waiting_table(profile), profile);
}

static void print_off_cpu(struct xp_profile *profile, const struct xp_keys *keys)
{
	print_summary(profile);
	print_section(sleep_title, xp_sleep_table(profile));
	if (!profile->entries.count) {
		puts("\nNo thread was seen to be blocked, and no vCPU to wait for QEMU.");
		return;
	}
	print_section("Where the time went", rows_table(profile, keys, XP_TABLE_TEXT, true));
	puts("\nHeaviest stacks");
	xp_stacks_print(profile, options.top ?: OVERVIEW_STACKS, stdout);
}

/** @payers is the profile for the bill. @findings is NULL but for the default report. */
static void print_report(struct xp_profile *profile, struct xp_profile *payers,
                         const struct xp_keys *keys, enum xp_table_format format,
                         struct xp_table *table, const struct xp_findings *findings)
{
	if (format == XP_TABLE_CSV) {
		xp_warn_if_incomplete(profile);
		if (options.waiting && profile->waits.is_known)
			xp_warn_of_waits(profile);
		xp_table_print(table, format, stdout);
		xp_table_drop(&table);
	} else if (format == XP_TABLE_JSON) {
		puts("{");
		xp_summary_print_json(profile, stdout);
		print_member("domains", xp_accounting_table(profile), ",");
		print_member("vcpus", vcpus_table(profile), ",");
		fputs("\"schedule\": ", stdout);
		xp_json_print(xp_schedule_json(profile), stdout);
		puts(",");
		print_member("thieves", xp_waits_table(profile, &xp_by_domain_and_thief, format),
		             ",");
		if (profile->scope.states) {
			print_member("sleep", xp_sleep_table(profile), ",");
			print_member("heaviest_stacks",
			             xp_stacks_table(profile, options.top ?: LISTED_STACKS), ",");
		} else if (xp_keys_find(keys, "event") < 0) {
			print_member("bill", xp_bill_table(payers), ",");
		}
		if (findings) {
			fputs("\"findings\": ", stdout);
			xp_findings_print_json(findings, stdout);
			puts(",");
		}
		print_member("rows", table, "\n}");
	} else {
		print_summary(profile);
		print_section(options.bill ? bill_title : NULL, table);
		if (options.waiting && !options.by && profile->waits.is_known) {
			print_waits(profile, "Waits for a CPU", &xp_by_domain_and_vcpu);
			print_waits(profile, "Who took the CPU", &xp_by_domain_and_thief);
		}
	}
}

/** With stacks or their keys, --waiting chooses the time that is shown, and is no table. */
static unsigned int shown_states(bool groups_waits)
{
	const unsigned int given = xp_given_states();
	const bool has_stacks = given || (options.by && !groups_waits) || options.callers ||
	                        options.callees || options.call_graph;

	if (!options.waiting || !has_stacks)
		return given;
	options.waiting = false;
	return given | XP_SHOW_WAITING;
}

static struct xp_error *run_report(const char *const *operands)
{
	struct xp_wait_grouping waits_by = xp_by_domain_and_thief;
	const bool groups_waits =
		options.by && !xp_given_states() && xp_wait_grouping_parse(options.by, &waits_by) &&
		(options.waiting || xp_wait_grouping_has(&waits_by, XP_WAIT_THIEF));

	options.waiting |= groups_waits;
	const unsigned int states = shown_states(groups_waits);
	const int nr_views = (options.by && !groups_waits) + options.bill + options.waiting +
	                     !!options.callers + !!options.callees + options.call_graph;
	const char *symbol = options.callers ?: options.callees;
	const size_t limit = options.top ?: INT_MAX;
	struct xp_table *table = NULL;
	XP_AUTO(xp_profile) profile = NULL;
	XP_AUTO(xp_profile) payers = NULL;
	struct xp_selection selection;
	enum xp_table_format format;
	struct xp_keys keys;
	const char *path;

	if (options.by && !groups_waits && strcasestr(options.by, "thief"))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "only waits have a thief"),
		                       "give --by only domain, vcpu or cpu beside it");
	if (states && options.bill)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "a bill is only of CPU time"),
		                       "give --bill by itself");
	if (nr_views > 1)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "a report has one kind of row"),
		                       "give only one of --by, --bill, --waiting, --callers, "
		                       "--callees and --call-graph");
	XP_TRY(xp_check_top(options.top));
	XP_TRY(xp_parse_table_format(options.format, &format));
	XP_TRY(xp_keys_parse(options.by && !groups_waits ? options.by
	                     : states                    ? OFF_CPU_KEYS
	                                                 : DEFAULT_KEYS,
	                     &keys));
	const bool has_time = xp_keys_find(&keys, "time") >= 0;

	// With time off the CPU, the load refuses that key.
	if (has_time && !states)
		return xp_report_series(&(struct xp_series_request){ .operands = operands,
		                                                     .interval = options.interval,
		                                                     .keys = &keys,
		                                                     .format = format,
		                                                     .top = options.top });
	if (options.interval && !has_time)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "only a series has an interval"),
		                       "give --by=time too, with any other keys");
	XP_TRY(xp_given_inputs(operands, XP_USUAL_HISTORY_NS, &selection, &path));
	const bool has_findings = !nr_views && !states && format != XP_TABLE_CSV;

	selection.states = states;
	selection.picks_payers = options.bill;
	selection.omissions = XP_OMIT_OFFSETS;
	if (!has_findings && !states && !symbol && !options.call_graph)
		selection.omissions |= XP_OMIT_CALLERS;
	selection.needs |= has_findings ? XP_NEED_WAITS : 0;
	selection.needs |= groups_waits ? xp_wait_grouping_needs(&waits_by)
	                   : options.waiting || format == XP_TABLE_JSON ? XP_NEED_WAITS
	                                                                : 0;
	XP_TRY(xp_selection_load(&selection, path, &keys, &profile));
	if (format == XP_TABLE_JSON && selection.domain && !options.bill && !states) {
		selection.picks_payers = true;
		selection.needs &= ~XP_NEED_WAITS;
		XP_TRY(xp_selection_load(&selection, path, &keys, &payers));
	}
	if (symbol)
		XP_TRY(xp_neighbours_table(profile, symbol, options.callers, limit, &table));
	else if (options.call_graph)
		table = xp_graph_table(profile, format, limit);
	else if (options.bill)
		table = xp_bill_table(profile);
	else if (groups_waits)
		table = xp_waits_table(profile, &waits_by, format);
	else if (options.waiting)
		table = format == XP_TABLE_TEXT ? xp_brief_waiting_table(profile)
		                                : vcpus_table(profile);
	else if (options.by || format != XP_TABLE_TEXT)
		table = rows_table(profile, &keys, format, false);
	if (options.bill || options.waiting)
		xp_table_keep_first(table, limit);

	g_autofree char *source = xp_given_arguments(operands);
	const struct xp_findings findings = has_findings
	                                            ? xp_findings_of(profile, &selection, source)
	                                            : (struct xp_findings){ 0 };

	if (table)
		print_report(profile, payers ?: profile, &keys, format, table,
		             has_findings ? &findings : NULL);
	else if (states)
		print_off_cpu(profile, &keys);
	else
		print_overview(profile, keys, &findings);
	return NULL;
}

const struct xp_command xp_report_command = {
	.name = "report",
	.summary = "show where the CPU time went",
	.operands = XP_INPUT_OPERANDS,
	.options = report_options,
	.max_operands = -1,
	.run = run_report,
};

// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof diff`: what changed between two recordings by more than sampling explains.
#include "pp/diff/diff.h"

#include <glib.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

#include "lib/profile/labels.h"
#include "lib/view/columns.h"
#include "lib/view/time/when.h"
#include "pp/diff/changes.h"
#include "pp/diff/diff_page.h"
#include "pp/diff/sides.h"
#include "pp/diff/stable_names.h"
#include "pp/diff/wait_changes.h"
#include "pp/cli/output.h"
#include "pp/cli/selection_options.h"
#include "pp/cli/table_options.h"
#include "pp/cli/warnings.h"

#define DEFAULT_KEYS "domain,layer,symbol"
#define BRIEF_WAIT_ROWS 10

enum {
	BEFORE = XP_BEFORE,
	AFTER = XP_AFTER,
	NR_SIDES = XP_NR_SIDES
};

static struct {
	char *by, *format, *output, *against;
	int top, shows_all, compares_shares, waiting;
} options;

static const struct poptOption diff_options[] = {
	{ "by", 'b', POPT_ARG_STRING, &options.by, 0, "what a row is (" DEFAULT_KEYS ")",
	  "KEY,..." },
	{ "format", 'f', POPT_ARG_STRING, &options.format, 0, "text, json, csv or html", "FORMAT" },
	{ "output", 'o', POPT_ARG_STRING, &options.output, 0, "write here, not to stdout", "FILE" },
	{ "top", 'n', POPT_ARG_INT, &options.top, 0, "show only the first N rows", "N" },
	{ "all", 'a', POPT_ARG_NONE, &options.shows_all, 0, "show rows within the noise too",
	  NULL },
	{ "against", '\0', POPT_ARG_STRING, &options.against, 0,
	  "compare --time or --last with this time, or with as long just `before`", "FROM-TO" },
	{ "shares", '\0', POPT_ARG_NONE, &options.compares_shares, 0,
	  "compare percentages of the work, not work per second", NULL },
	{ "waiting", '\0', POPT_ARG_NONE, &options.waiting, 0,
	  "compare waits for a CPU, --by domain, vcpu, thief or cpu", NULL },
	XP_SELECTION_OPTIONS,
	POPT_TABLEEND
};

struct comparison {
	struct xp_selection selection;
	struct xp_profile *profiles[NR_SIDES];
	struct xp_keys keys;
	struct xp_changes *changes;
	double scales[NR_SIDES];     // from a profile's values to that unit
	double unobserved[NR_SIDES]; // in the same unit, and in no row
	struct xp_wait_grouping waits_by;
};

static void clear_comparison(struct comparison *comparison)
{
	xp_profile_drop(&comparison->profiles[BEFORE]);
	xp_profile_drop(&comparison->profiles[AFTER]);
	xp_changes_drop(&comparison->changes);
}

static bool is_work(struct xp_profile *profile, const struct xp_entry *entry, void *context)
{
	(void)profile, (void)context;
	return entry->layer < XP_LAYER_IDLE;
}

static double unobserved_in(const struct xp_profile *profile)
{
	double sum = 0;

	for (size_t i = profile->entries.count; i-- && !profile->entries.items[i].site;)
		if (profile->entries.items[i].layer == XP_LAYER_UNOBSERVED)
			sum += profile->entries.items[i].amount.value;
	return sum;
}

static struct xp_error *prepare_side(struct comparison *comparison, int side)
{
	struct xp_profile *profile = comparison->profiles[side];

	if (!options.compares_shares && !xp_has_times(profile))
		return xp_error_remedy(xp_error_new(XP_ERR_MISMATCH,
		                                    "%s has no times, and so no work per second",
		                                    profile->path),
		                       "give --shares");
	const double unobserved = unobserved_in(profile);

	xp_profile_filter(profile, is_work, NULL);
	xp_warn_if_incomplete(profile);
	xp_warn_of_unnamed(profile);
	const double per_second = (double)XP_NS_PER_S / (xp_profile_covered_ns(profile) ?: 1);
	const double scale = options.compares_shares ? xp_percent(profile, profile->event, 1)
	                     : xp_is_timed(profile, profile->event) ? per_second / XP_NS_PER_MS
	                                                            : per_second;

	comparison->scales[side] = scale;
	comparison->unobserved[side] = unobserved * scale;
	return NULL;
}

static struct xp_table *changes_table(const struct comparison *comparison, size_t count)
{
	static const char *const numbers[] = { "before", "after", "change", "sigmas" };
	struct xp_table *table = xp_table_new();

	for (size_t i = 0; i < XP_COUNT(numbers); i++)
		xp_table_column(table, numbers[i], XP_COLUMN_MS);
	xp_table_column(table, "percent", XP_COLUMN_PERCENT);
	xp_table_column(table, "verdict", XP_COLUMN_TEXT);
	xp_key_columns(table, &comparison->keys);
	for (size_t i = 0; i < count; i++) {
		const struct xp_change *change = &comparison->changes->rows.items[i];
		const double before = change->before, difference = change->after - before;

		xp_table_number(table, before);
		xp_table_number(table, change->after);
		xp_table_number(table, difference);
		xp_table_number(table, change->sigmas);
		xp_table_number(table, before ? 100 * difference / before : NAN);
		xp_table_text(table, !change->is_real ? "noise" : difference > 0 ? "more" : "less");
		for (size_t key = 0; key < comparison->keys.count; key++)
			xp_table_text(table, change->labels[key]);
	}
	return table;
}

static const char *unit_of(const struct comparison *comparison)
{
	const struct xp_profile *after = comparison->profiles[AFTER];

	return options.compares_shares            ? "percent of the work"
	       : xp_is_timed(after, after->event) ? "CPU ms per second"
	                                          : "events per second";
}

/** A label of that side's profile. */
static const char *describe_side(const struct comparison *comparison, int side)
{
	struct xp_profile *profile = comparison->profiles[side];
	XP_AUTO_FREE char *length =
		xp_format("%.2f s", (double)xp_profile_covered_ns(profile) / XP_NS_PER_S);
	XP_AUTO_FREE char *unobserved = xp_format("; %.1f more are unobserved, and in no row",
	                                          comparison->unobserved[side]);
	XP_AUTO_FREE char *when =
		options.against ? xp_window_text(profile, comparison->profiles[AFTER]) : NULL;

	return xp_label_format(
		profile, "%s %.1f %s, in %s of %s%s%s%s",
		side == BEFORE ? "Before:" : "After: ", comparison->changes->totals[side].value,
		unit_of(comparison), xp_has_times(profile) ? length : "an unknown time",
		profile->path, when ? " " : "", when ?: "",
		comparison->unobserved[side] ? unobserved : "");
}

static void print_page(const struct comparison *comparison)
{
	struct xp_profile *before = comparison->profiles[BEFORE];
	const char *filters = xp_selection_describe(&comparison->selection, before);
	const char *const summary[] = {
		describe_side(comparison, BEFORE), describe_side(comparison, AFTER),
		*filters ? xp_label_format(before, "Filter: %s", filters) : NULL, NULL
	};
	const struct xp_diff_page page = {
		.profiles = { before, comparison->profiles[AFTER] },
		.scales = { comparison->scales[BEFORE], comparison->scales[AFTER] },
		.unit = unit_of(comparison),
		.summary = summary,
		.min_sigmas = comparison->changes->min_sigmas,
		.min_percent_of_row = XP_MIN_PERCENT_OF_ROW,
		.min_percent_of_all = XP_MIN_PERCENT_OF_ALL,
	};

	xp_diff_page_print(&page, stdout);
}

static void begin_json(struct xp_profile *const *profiles)
{
	static const char *const names[] = { "before", "after" };

	puts("{");
	for (int side = 0; side < NR_SIDES; side++) {
		const struct xp_span span = xp_profile_span(profiles[side]);

		printf("\"%s_start\": ", names[side]);
		xp_json_print(xp_time_json(profiles[side], span.from_ns), stdout);
		printf(",\n\"%s_end\": ", names[side]);
		xp_json_print(xp_time_json(profiles[side], span.to_ns), stdout);
		puts(",");
	}
}

static void print_changes(const struct comparison *comparison, enum xp_table_format format)
{
	const size_t count = comparison->changes->rows.count,
		     nr_real = comparison->changes->nr_real;
	XP_AUTO(xp_table)
	table = changes_table(comparison, XP_MIN(count, (size_t)(options.top ?: INT_MAX)));

	if (format == XP_TABLE_JSON)
		printf("\"unit\": \"%s\",\n\"before\": %.3f,\n\"after\": %.3f,\n"
		       "\"unobserved_before\": %.3f,\n\"unobserved_after\": %.3f,\n"
		       "\"changes\": %zu,\n\"rows\": ",
		       unit_of(comparison), comparison->changes->totals[BEFORE].value,
		       comparison->changes->totals[AFTER].value, comparison->unobserved[BEFORE],
		       comparison->unobserved[AFTER], nr_real);
	for (int side = 0; format == XP_TABLE_TEXT && side < NR_SIDES; side++)
		puts(describe_side(comparison, side));
	if (format == XP_TABLE_TEXT)
		puts(nr_real ? "" : "No change beyond the noise.");
	if (count || format != XP_TABLE_TEXT)
		xp_table_print(table, format, stdout);
	if (format == XP_TABLE_JSON)
		puts("\n}");
}

/** A guest can get slower with no change in its own work. */
static void print_changed_waits(struct xp_profile *const *profiles)
{
	if (!profiles[BEFORE]->waits.is_known || !profiles[AFTER]->waits.is_known)
		return;
	struct xp_wait_changes changes = xp_compare_waits(profiles, xp_by_domain_and_thief, false);

	if (changes.nr_real) {
		puts("\nChanges in waiting for a CPU, in ms per second; --waiting shows more");
		xp_table_keep_first(changes.table, options.top ?: BRIEF_WAIT_ROWS);
		xp_table_print(changes.table, XP_TABLE_TEXT, stdout);
	}
	xp_table_drop(&changes.table);
}

static void print_waits(struct xp_profile *const *profiles, const struct xp_wait_grouping *grouping,
                        enum xp_table_format format)
{
	struct xp_wait_changes changes = xp_compare_waits(profiles, *grouping, options.shows_all);

	xp_table_keep_first(changes.table, options.top ?: INT_MAX);
	if (format == XP_TABLE_JSON)
		printf("\"unit\": \"%s\",\n\"before\": %.3f,\n\"after\": %.3f,\n"
		       "\"changes\": %zu,\n\"rows\": ",
		       XP_WAIT_CHANGES_UNIT, changes.before, changes.after, changes.nr_real);
	else if (format == XP_TABLE_TEXT)
		printf("Before: %.1f %s\nAfter:  %.1f %s\n%s\n", changes.before,
		       XP_WAIT_CHANGES_UNIT, changes.after, XP_WAIT_CHANGES_UNIT,
		       changes.nr_real ? "" : "No change beyond the noise.");
	if (changes.table->cells.count || format != XP_TABLE_TEXT)
		xp_table_print(changes.table, format, stdout);
	if (format == XP_TABLE_JSON)
		puts("\n}");
	xp_table_drop(&changes.table);
}

static struct xp_error *check_events(struct xp_profile *const *profiles)
{
	const struct xp_event *a =
		&profiles[BEFORE]->recording->session.events[profiles[BEFORE]->event];
	const struct xp_event *b =
		&profiles[AFTER]->recording->session.events[profiles[AFTER]->event];

	if (options.compares_shares || (a->period_ns && b->period_ns) ||
	    (!a->period_ns && !b->period_ns && !strcmp(a->name, b->name)))
		return NULL;
	return xp_error_remedy(
		xp_error_new(XP_ERR_MISMATCH, "%s cannot be compared with %s", a->name, b->name),
		"choose an event that both have with --event, or give --shares");
}

/** Polling shows Xen's work at the guest's addresses, so only whole domains are alike. */
static struct xp_error *check_sources(const struct comparison *comparison)
{
	struct xp_profile *const *profiles = comparison->profiles;

	if (profiles[BEFORE]->source.pauses_vcpus == profiles[AFTER]->source.pauses_vcpus ||
	    (comparison->keys.count == 1 && !xp_keys_find(&comparison->keys, "domain")))
		return NULL;
	return xp_error_remedy(
		xp_error_new(
			XP_ERR_MISMATCH,
			"one recording was polled, and cannot tell Xen's time from the guests'"),
		"record both from one source, or give --by=domain");
}

static bool wants_page(void)
{
	const char *dot = strrchr(options.output ?: "", '.');

	return !g_ascii_strcasecmp(options.format ?: dot ? dot + 1 : "", "html");
}

static struct xp_error *check_page_options(void)
{
	if (options.by || options.top)
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE,
		                     "a page has all rows, by domain, layer, process and function"),
			"leave out --by and --top");
	if (!strcmp(options.output ?: "-", "-") && isatty(STDOUT_FILENO))
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "html is not for a terminal"),
		                       "give a file with -o");
	return NULL;
}

static bool is_overview(enum xp_table_format format)
{
	return format == XP_TABLE_TEXT && !wants_page() && !options.by && !options.waiting;
}

static struct xp_error *write_comparison(const struct comparison *comparison,
                                         enum xp_table_format format)
{
	struct xp_profile *const *profiles = comparison->profiles;
	XP_AUTO(xp_output) output = NULL;

	for (int side = 0; options.output && side < NR_SIDES; side++)
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): both are loaded
		XP_TRY(xp_check_distinct_from_images(profiles[side]->images, options.output));
	// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): likewise
	XP_TRY(xp_output_open(options.output, profiles[BEFORE]->path, &output));
	if (format == XP_TABLE_JSON)
		begin_json(profiles);
	if (wants_page())
		print_page(comparison);
	else if (options.waiting)
		print_waits(profiles, &comparison->waits_by, format);
	else
		print_changes(comparison, format);
	if (is_overview(format))
		print_changed_waits(profiles);
	return xp_output_finish(output);
}

static struct xp_error *load_waits(struct comparison *comparison, struct xp_sides_request *request)
{
	comparison->waits_by = xp_by_domain_and_thief;
	if (wants_page() || options.compares_shares ||
	    (options.by && !xp_wait_grouping_parse(options.by, &comparison->waits_by)))
		return xp_error_remedy(
			xp_error_new(XP_ERR_USAGE, "--waiting compares a table of waits"),
			"give --by only domain, vcpu, thief or cpu, and neither --shares nor html");
	request->needs = xp_wait_grouping_needs(&comparison->waits_by);
	XP_TRY(xp_load_sides(request, comparison->profiles));
	for (int side = 0; side < NR_SIDES; side++) {
		xp_warn_if_incomplete(comparison->profiles[side]);
		if (!comparison->profiles[side]->waits.is_known)
			return xp_error_remedy(xp_error_new(XP_ERR_NOT_FOUND,
			                                    "the waits of %s are unknown",
			                                    comparison->profiles[side]->path),
			                       "record with the sampler, and without --no-waits");
		xp_warn_of_waits(comparison->profiles[side]);
	}
	return NULL;
}

static struct xp_error *run_diff(const char *const *operands)
{
	__attribute__((cleanup(clear_comparison))) struct comparison comparison = { 0 };
	struct xp_sides_request request = { .operands = operands,
		                            .against = options.against,
		                            .output = options.output };
	enum xp_table_format format = XP_TABLE_TEXT;

	XP_TRY(xp_check_top(options.top));
	XP_TRY(wants_page() ? check_page_options()
	                    : xp_parse_table_format(options.format, &format));
	if (options.waiting) {
		XP_TRY(load_waits(&comparison, &request));
		return write_comparison(&comparison, format);
	}
	XP_TRY(xp_keys_parse(options.by ?: DEFAULT_KEYS, &comparison.keys));
	if (xp_keys_find(&comparison.keys, "event") >= 0)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "diff compares one event"),
		                       "choose it with --event");
	if (xp_keys_find(&comparison.keys, "time") >= 0)
		return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "diff has no series"),
		                       "compare two times with --time and --against");
	xp_use_stable_keys(&comparison.keys);
	XP_TRY(xp_given_selection(&comparison.selection));
	request.keys = &comparison.keys;
	request.needs = is_overview(format) ? XP_NEED_WAITS : 0;
	request.needs_stacks = wants_page();
	request.makes_up_for_loss = true;
	XP_TRY(xp_load_sides(&request, comparison.profiles));
	XP_TRY(prepare_side(&comparison, BEFORE));
	XP_TRY(prepare_side(&comparison, AFTER));
	XP_TRY(check_events(comparison.profiles));
	XP_TRY(check_sources(&comparison));
	comparison.changes = xp_changes_find(comparison.profiles, comparison.scales,
	                                     &comparison.keys, options.shows_all);
	return write_comparison(&comparison, format);
}

const struct xp_command xp_diff_command = {
	.name = "diff",
	.summary = "show what changed between two recordings, or two times",
	.operands = "BEFORE AFTER | [FILE|DIR...] --time=A --against=B",
	.options = diff_options,
	.max_operands = -1,
	.run = run_diff,
};

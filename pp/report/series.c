// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof report --by=time`: the load over time, its peak, and the command that names the peak.
#include "pp/report/series.h"

#include <glib.h>

#include "lib/profile/labels.h"
#include "lib/profile/time/clock_text.h"
#include "lib/util/words.h"
#include "lib/view/json.h"
#include "lib/view/summary.h"
#include "lib/view/time/peak.h"
#include "lib/view/time/series_table.h"
#include "pp/cli/inputs.h"
#include "pp/cli/warnings.h"

#define HISTORY_NS (XP_DAY_S * XP_NS_PER_S)
#define PLAIN_IN_SHELL "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:=+-"

static struct xp_error *parse_interval(const char *text, uint64_t *ns)
{
	if (!text || (xp_parse_duration(text, ns) && *ns >= XP_NS_PER_MS))
		return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "'%s' is not an interval", text),
	                       "give a length of at least 1ms, such as 5s, 1m or 1h");
}

static bool is_not_idle(struct xp_profile *profile, const struct xp_entry *entry, void *context)
{
	(void)profile, (void)context;
	return entry->layer != XP_LAYER_IDLE;
}

static void print_word(const char *option, const char *word)
{
	g_autofree char *quoted = g_shell_quote(word);

	printf(" %s%s", option, word[strspn(word, PLAIN_IN_SHELL)] ? quoted : word);
}

static char *rate_text(const struct xp_profile *profile, double rate)
{
	return xp_is_timed(profile, profile->event)
	               ? xp_format("%.0f%% of a CPU", 100 * rate)
	               : xp_format("%.0f a second", XP_NS_PER_S * rate);
}

/** The value of --time that picks @peak. */
static char *option_for(const struct xp_profile *profile, const struct xp_peak *peak)
{
	if (profile->recording->session.start_unix_ns && !profile->scope.grid.counts_seconds)
		return xp_span_option_text(peak->shown);
	return xp_format("%.12g-%.12g", (double)peak->shown.from_ns / XP_NS_PER_S,
	                 (double)peak->shown.to_ns / XP_NS_PER_S);
}

static void print_peak(struct xp_profile *profile, const struct xp_peak *peak,
                       const char *const *operands, const char *hosts)
{
	const char *domain = profile->domains[peak->domain].label;
	XP_AUTO_FREE char *length = xp_duration_text(xp_span_ns(peak->shown));
	XP_AUTO_FREE char *rate = rate_text(profile, peak->rate);
	XP_AUTO_FREE char *median = rate_text(profile, peak->median_rate);
	XP_AUTO_FREE char *own = rate_text(profile, peak->domain_rate);
	XP_AUTO_FREE char *usual = rate_text(profile, peak->domain_usual_rate);
	XP_AUTO_FREE char *time = option_for(profile, peak);
	XP_AUTO_FREE char *typed = xp_list_escape(domain);

	printf("\nBusiest:  %s from %s, at %s; the median is %s\n", length,
	       xp_series_time_label(profile, peak->shown.from_ns, XP_TABLE_TEXT), rate, median);
	if (peak->domain)
		printf("Rose:     %s, to %s, from %s at other times\n", domain, own, usual);
	printf("Name it:  xenprof report");
	for (; *operands; operands++)
		print_word("", xp_label(profile, *operands));
	print_word("--time=", time);
	if (hosts)
		print_word("--host=", xp_label(profile, hosts));
	if (peak->domain)
		print_word("--domain=", typed);
	putchar('\n');
}

static struct json_object *peak_json(struct xp_profile *profile, const struct xp_peak *peak)
{
	const bool is_timed = xp_is_timed(profile, profile->event);
	const double scale = is_timed ? 100 : XP_NS_PER_S;
	XP_AUTO_FREE char *time = option_for(profile, peak);
	const struct {
		const char *name;
		struct json_object *value;
	} members[] = {
		{ "start", json_object_new_string(xp_series_time_label(profile, peak->shown.from_ns,
		                                                       XP_TABLE_JSON)) },
		{ "end", json_object_new_string(
				 xp_series_time_label(profile, peak->shown.to_ns, XP_TABLE_JSON)) },
		{ "time_option", json_object_new_string(time) },
		{ is_timed ? "cpu_percent" : "per_second", xp_json_number(scale * peak->rate, 3) },
		{ "median", xp_json_number(scale * peak->median_rate, 3) },
		{ "domain", json_object_new_string(profile->domains[peak->domain].label) },
	};
	struct json_object *object = json_object_new_object();

	for (size_t i = 0; i < XP_COUNT(members); i++)
		json_object_object_add(object, members[i].name, members[i].value);
	return object;
}

static void print_json(struct xp_profile *profile, const struct xp_peak *peak,
                       const struct xp_table *table)
{
	puts("{");
	xp_summary_print_json(profile, stdout);
	printf("\"interval_ms\": %.3f,\n\"busiest\": ",
	       (double)profile->scope.grid.row_ns / XP_NS_PER_MS);
	xp_json_print(xp_span_ns(peak->shown) ? peak_json(profile, peak) : NULL, stdout);
	fputs(",\n\"rows\": ", stdout);
	xp_table_print(table, XP_TABLE_JSON, stdout);
	puts("\n}");
}

static void print_title(const struct xp_profile *profile, bool has_idle)
{
	const struct xp_grid *grid = &profile->scope.grid;
	XP_AUTO_FREE char *row = xp_duration_text(grid->row_ns);
	XP_AUTO_FREE char *step = xp_duration_text(grid->step_ns);

	printf("\nEvery %s%s", row, has_idle ? "" : ", idle aside");
	if (xp_is_timed(profile, profile->event))
		printf("; 100%% is one CPU");
	if (grid->step_ns < grid->row_ns)
		printf("; a peak is the row's busiest %s", step);
	putchar('\n');
}

struct xp_error *xp_report_series(const struct xp_series_request *request)
{
	XP_AUTO(xp_profile) profile = NULL;
	struct xp_selection selection;
	const char *path;

	XP_TRY(xp_given_inputs(request->operands, HISTORY_NS, &selection, &path));
	XP_TRY(parse_interval(request->interval, &selection.interval_ns));
	selection.omissions = XP_OMIT_OFFSETS | XP_OMIT_CALLERS;
	XP_TRY(xp_selection_load(&selection, path, request->keys, &profile));
	// With it, every interval would be as full as the next.
	const bool has_idle = selection.layer || xp_keys_find(request->keys, "layer") >= 0;
	const bool is_filtered = profile->is_filtered;

	if (!has_idle)
		xp_profile_filter(profile, is_not_idle, NULL);
	profile->is_filtered = is_filtered;
	XP_AUTO_FREE double *rates = xp_interval_rates(profile);
	const bool has_peak = profile->intervals.count > 1 && (!has_idle || selection.layer) &&
	                      xp_keys_find(request->keys, "event") < 0;
	const struct xp_peak peak = has_peak ? xp_find_peak(profile, rates) : (struct xp_peak){ 0 };
	XP_AUTO(xp_table)
	table = xp_series_table(profile, request->keys, rates, request->format, request->top);

	if (request->format == XP_TABLE_JSON) {
		print_json(profile, &peak, table);
		return NULL;
	}
	if (request->format == XP_TABLE_CSV) {
		xp_warn_if_incomplete(profile);
	} else {
		xp_summary_print(profile, stdout);
		print_title(profile, has_idle);
	}
	xp_table_print(table, request->format, stdout);
	if (request->format == XP_TABLE_TEXT && xp_span_ns(peak.shown))
		print_peak(profile, &peak, request->operands, selection.host);
	return NULL;
}

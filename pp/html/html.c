// SPDX-License-Identifier: GPL-3.0-or-later
// The page of one profile: its stacks, its bill, and its domains' states, all in slices of time.
#include "pp/html/html.h"

#include "lib/findings/findings.h"
#include "lib/profile/domain_order.h"
#include "lib/profile/labels.h"
#include "lib/profile/off_cpu/sleep.h"
#include "lib/view/domain_tables.h"
#include "lib/view/json.h"
#include "pp/html/off_cpu.h"
#include "pp/html/page.h"
#include "pp/html/thieves.h"

#define MAX_SLICES 200
#define MAX_LIVING_SLICES 100000 // of all domains together, each while it existed
#define MIN_SAMPLES_IN_SLICE 10  // on a busy CPU; with fewer, a timeline shows only chance
#define OFF_CPU_PERIOD_NS (5 * XP_NS_PER_MS) // for that rule, as their own rate varies
#define SERIES_UNIT_NS 1000

/** By the timeline's entry, its group, or 0 if it is neither selected nor billed. */
static uint32_t *add_entries(struct xp_page *page, const struct xp_export *export)
{
	const struct xp_timeline *timeline = export->timeline;
	struct xp_profile *profile = export->profile;
	XP_AUTO_FREE bool *providers = xp_find_providers(profile);
	uint32_t *groups = xp_alloc(timeline->entries.count + 1, sizeof(*groups));
	XP_AUTO(xp_domain_order)
	order = xp_domain_order_new(profile, timeline->entries.items, timeline->entries.count);

	for (size_t i; xp_domain_order_next(order, &i);) {
		const struct xp_entry *entry = &timeline->entries.items[i];
		const uint32_t selected = timeline->selected[i];

		if (!selected && (!timeline->is_billed[i] || profile->scope.states))
			continue;
		const bool is_off_cpu = xp_entry_is_off_cpu(profile, entry);
		struct xp_account account = {
			.domain = entry->domain,
			.sampled_in = is_off_cpu ? 0 : xp_entry_site(profile, entry)->domain,
			.host = xp_timeline_host(timeline, entry),
			.layer = entry->layer,
		};

		// Time off the CPU is on no bill, so such a page has a table of states in its
		// place.
		if (profile->scope.states) {
			account.payer = entry->domain;
			account.charge = xp_state_number(profile, entry);
		} else {
			account.payer = timeline->is_billed[i] ? xp_payer_of(profile, entry) : 0;
			account.charge = xp_charge_for(profile, providers, entry);
		}
		groups[i] = xp_page_add(
			page, selected ? page->names->node_of_entry[selected - 1] : 0, account,
			is_off_cpu ? xp_amount_in_units(entry) : entry->amount);
	}
	return groups;
}

/** By domain, whether the page needs its series: it is selected, or ran what is. */
static bool *find_needed_domains(const struct xp_page *page, const struct xp_profile *profile)
{
	bool *is_needed = xp_alloc(profile->recording->domains.count, sizeof(*is_needed));

	for (size_t domain = 1; domain < profile->recording->domains.count; domain++)
		is_needed[domain] = !profile->domains[domain].is_left_out;
	for (uint32_t id = 1; id <= page->accounts.count; id++)
		is_needed[((const struct xp_account *)xp_intern_key(&page->accounts, id))
		                  ->sampled_in] = true;
	is_needed[0] = false;
	return is_needed;
}

static uint32_t choose_slices(const struct xp_profile *profile, const bool *is_needed)
{
	const struct xp_recording *recording = profile->recording;
	const double duration_ns = xp_profile_duration_ns(profile) ?: 1;
	const double period_ns = profile->scope.states ? OFF_CPU_PERIOD_NS : recording->session.events[profile->event].period_ns ?: XP_NS_PER_MS;
	double living = 0;

	for (size_t domain = 1; domain < recording->domains.count; domain++)
		if (is_needed[domain])
			living +=
				fmin(1, xp_time_sum(&profile->domains[domain].times) / duration_ns);
	const double slices = fmin(duration_ns / period_ns / MIN_SAMPLES_IN_SLICE,
	                           MAX_LIVING_SLICES / fmax(living, 1));

	return CLAMP(slices, 1, MAX_SLICES);
}

static struct xp_error *count_cells(struct xp_stacks *stacks, const struct xp_export *export,
                                    uint32_t nr_slices, const uint32_t *groups)
{
	struct xp_timeline *timeline = export->timeline;
	XP_AUTO_FREE uint32_t *running = xp_alloc(timeline->entries.count + 1, sizeof(*running));

	for (size_t i = 0; i < timeline->entries.count; i++)
		running[i] = export->profile->scope.states &&
		                             xp_entry_is_off_cpu(export->profile,
		                                                 &timeline->entries.items[i])
		                     ? 0
		                     : groups[i];
	XP_TRY(xp_timeline_count(timeline, export->profile, nr_slices, running, true));
	XP_RESERVE(&stacks->cells, timeline->cells.count);
	for (uint32_t id = 1; id <= timeline->cells.count; id++) {
		const struct xp_slice_cell *cell = xp_intern_key(&timeline->cells, id);

		XP_PUSH(&stacks->cells,
		        (struct xp_cell_count){ .group = cell->group,
		                                .slice = cell->slice,
		                                .samples = timeline->samples.items[id - 1] });
	}
	xp_intern_clear(&timeline->cells);
	if (export->profile->scope.states)
		xp_add_off_cpu_cells(stacks, export, groups);
	return NULL;
}

/** By account and slice, the time that has no samples. */
static void encode_unsampled(struct xp_page *page, const struct xp_timeline *timeline,
                             const uint32_t *groups, double unit)
{
	struct xp_page_column *accounts = xp_page_column_new(page->columns, "unsampled", "account");
	struct xp_page_column *column = xp_page_column_new(page->columns, "unsampled", "values");

	for (size_t i = timeline->entries.count; i-- && !timeline->entries.items[i].site;) {
		XP_AUTO_FREE double *values = xp_alloc(timeline->slices.count, sizeof(*values));

		if (!groups[i])
			continue;
		xp_timeline_spread(timeline, &timeline->entries.items[i], values);
		xp_page_column_add(accounts, xp_group_at(page->whole, groups[i])->account - 1);
		xp_page_column_add_series(column, values, timeline->slices.count, unit);
	}
}

/** By domain and slice, the vCPUs' states and the time that their samples stand for. */
static void encode_series(struct xp_page *page, const struct xp_export *export,
                          const bool *is_needed)
{
	const struct xp_timeline *timeline = export->timeline;
	struct xp_page_column *domains = xp_page_column_new(page->columns, "series", "domain");
	struct xp_page_column *values = xp_page_column_new(page->columns, "series", "values");

	for (uint32_t domain = 1;
	     timeline->series && domain < export->profile->recording->domains.count; domain++) {
		if (!is_needed[domain])
			continue;
		xp_page_column_add(domains, domain);
		for (unsigned int kind = 0; kind <= XP_SERIES_SAMPLED; kind++)
			xp_page_column_add_series(values,
			                          xp_series_of(timeline->series, domain, kind),
			                          timeline->slices.count,
			                          kind == XP_SERIES_WEIGHT ? 1 : SERIES_UNIT_NS);
	}
}

static void encode_domains(struct xp_page *page, const struct xp_profile *profile)
{
	struct xp_page_column *names = xp_page_column_new(page->columns, "domains", "name");
	struct xp_page_column *left_out =
		xp_page_column_new(page->columns, "domains", "is_left_out");
	struct xp_page_column *known = xp_page_column_new(page->columns, "domains", "known_states");
	struct xp_page_column *unsurveyed =
		xp_page_column_new(page->columns, "domains", "is_unsurveyed");

	for (size_t domain = 1; domain < profile->recording->domains.count; domain++) {
		const struct xp_domain_totals *totals = &profile->domains[domain];
		unsigned int states = 0;

		for (unsigned int state = 0; state < XP_NR_STATES; state++)
			states |=
				isnan(xp_time_in(&totals->times, state)) ? 0 : XP_STATE_BIT(state);
		xp_page_column_add_label(names, totals->label);
		xp_page_column_add(left_out, totals->is_left_out);
		xp_page_column_add(known, states);
		xp_page_column_add(unsurveyed, profile->scope.states & XP_SHOW_BLOCKED &&
		                                       domain != profile->host &&
		                                       xp_why_unsurveyed(profile, domain));
	}
}

static void encode_hosts(struct xp_page *page, const struct xp_export *export)
{
	const struct xp_intern *hosts = &export->timeline->hosts;
	struct xp_page_column *names = xp_page_column_new(page->columns, "hosts", "name");

	for (uint32_t id = 1; id <= hosts->count; id++)
		xp_page_column_add_label(names,
		                         xp_label(export->profile, xp_intern_key(hosts, id)));
}

/** The times of which a host's history has nothing, in microseconds from the first slice. */
static void encode_gaps(struct xp_page *page, const struct xp_export *export)
{
	struct xp_profile *profile = export->profile;
	const uint64_t start_ns = export->timeline->slices.start_ns;
	struct xp_page_column *starts = xp_page_column_new(page->columns, "gaps", "from_us");
	struct xp_page_column *ends = xp_page_column_new(page->columns, "gaps", "to_us");
	struct xp_page_column *hosts = xp_page_column_new(page->columns, "gaps", "host");
	struct xp_page_column *reasons = xp_page_column_new(page->columns, "gaps", "reason");

	for (size_t i = 0; i < profile->merged.gaps.count; i++) {
		const struct xp_gap *gap = &profile->merged.gaps.items[i];

		xp_page_column_add(starts, (XP_MAX(gap->span.from_ns, start_ns) - start_ns) / 1000);
		xp_page_column_add(ends, (XP_MAX(gap->span.to_ns, start_ns) - start_ns) / 1000);
		xp_page_column_add_label(hosts, xp_label(profile, gap->host));
		xp_page_column_add_label(reasons, xp_label(profile, gap->reason));
	}
}

static const char *measure_of(const struct xp_profile *profile)
{
	const unsigned int states = profile->scope.states;

	return !states ? "CPU" : states & XP_SHOW_RUNNING ? "wall-clock" : "off-CPU";
}

static void print_facts(const struct xp_export *export, double unit)
{
	const struct xp_profile *profile = export->profile;
	const struct xp_session_info *session = &profile->recording->session;
	const struct xp_slices *slices = &export->timeline->slices;
	// A merged profile has no one start, and its clock counts from 1970.
	const double since_start_ns =
		slices->start_ns -
		(profile->merged.nr_recordings && session->start_unix_ns ? 0 : session->start_ns);
	const struct {
		const char *name;
		double value; // NAN for null
	} facts[] = {
		{ "is_timed", xp_is_timed(profile, profile->event) },
		{ "has_times", xp_has_times(profile) },
		{ "is_filtered", *export->filters != '\0' },
		{ "is_merged", profile->merged.nr_recordings > 0 },
		{ "sees_xen", profile->source.sees_xen },
		{ "host_domain", profile->host },
		{ "known_states", xp_known_states(profile) },
		{ "series_unit", SERIES_UNIT_NS },
		{ "unsampled_unit", unit },
		{ "slices", slices->count },
		{ "from_s", since_start_ns / XP_NS_PER_S },
		{ "length_s", (double)slices->duration_ns / XP_NS_PER_S },
		{ "from_unix_s",
		  session->start_unix_ns
		          ? (double)xp_unix_ns(profile->recording, slices->start_ns) / XP_NS_PER_S
		          : NAN },
	};

	for (size_t i = 0; i < XP_COUNT(facts); i++) {
		fprintf(export->out, "\"%s\": ", facts[i].name);
		xp_json_print(xp_json_number(facts[i].value, 9), export->out);
		fputs(", ", export->out);
	}
	fprintf(export->out, "\n\"measure\": \"%s\", \"event\": ", measure_of(profile));
	xp_json_print_string(session->events[profile->event].name, export->out);
	fputs(",\n\"findings\": ", export->out);
	xp_findings_print_json(export->findings ?: &(struct xp_findings){ 0 }, export->out);
	fputs(",\n", export->out);
}

static struct xp_error *write_html(const struct xp_export *export)
{
	struct xp_profile *profile = export->profile;
	struct xp_timeline *timeline = export->timeline;
	XP_AUTO(xp_page) page = xp_page_new(xp_tree_build(profile));
	XP_AUTO_FREE uint32_t *groups = add_entries(page, export);
	XP_AUTO_FREE bool *is_needed = find_needed_domains(page, profile);
	const double unit = xp_is_timed(profile, profile->event) ? SERIES_UNIT_NS : 1;
	g_auto(GStrv) summary = xp_export_summary(export);

	xp_page_fit(page, groups, timeline->entries.count);
	XP_TRY(count_cells(page->whole, export, choose_slices(profile, is_needed), groups));
	xp_page_fit_cells(page, timeline->slices.count);
	encode_unsampled(page, timeline, groups, unit);
	encode_series(page, export, is_needed);
	encode_domains(page, profile);
	if (profile->scope.states & XP_SHOW_WAITING)
		xp_encode_wait_weights(export, page->columns);
	encode_hosts(page, export);
	encode_gaps(page, export);
	xp_encode_thieves(export, SERIES_UNIT_NS, page->columns);
	xp_page_begin(page,
	              xp_label_format(profile, "%s %s", profile->recording->session.host,
	                              export->filters),
	              (const char *const *)summary, export->out);
	print_facts(export, unit);
	xp_page_end(page, export->out);
	return NULL;
}

const struct xp_export_format xp_html_format = {
	.name = "html",
	.write = write_html,
	.needs = XP_NEED_STOLEN,
	.is_for_files = true,
	.has_timeline = true,
};

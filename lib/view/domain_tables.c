// SPDX-License-Identifier: GPL-3.0-or-later
// The tables that have a row for each domain or vCPU.
#include "lib/view/domain_tables.h"

#include <math.h>

#include "lib/profile/labels.h"
#include "lib/profile/match.h"
#include "lib/util/words.h"

struct domain_sums {
	uint32_t domain;
	double parts[XP_NR_LAYERS]; // layers, or charges
	double total;
	double estimated; // of the total
	bool is_shown;
};

_Static_assert((int)XP_NR_CHARGES <= (int)XP_NR_LAYERS, "charges must fit among the parts");

static const struct {
	const char *name, *ms, *percent;
} states[XP_NR_STATES] = {
	[XP_RUNNING] = { .name = "running", .ms = "running_ms", .percent = "running_percent" },
	[XP_RUNNABLE] = { .name = "waiting", .ms = "waiting_ms", .percent = "waiting_percent" },
	[XP_BLOCKED] = { .name = "blocked", .ms = "blocked_ms", .percent = "blocked_percent" },
	[XP_OFFLINE] = { .name = "offline", .ms = "offline_ms", .percent = "offline_percent" },
	[XP_UNKNOWN] = { .name = "unknown", .ms = "unknown_ms", .percent = "unknown_percent" },
};

static bool exists_in_scope(const struct xp_profile *profile, uint32_t domain)
{
	const struct xp_domain_info *info = &profile->recording->domains.items[domain].info;
	const uint64_t from_ns = profile->recording->start_ns + profile->scope.window.from_ns;

	return info->start_ns < from_ns + xp_profile_duration_ns(profile) &&
	       (!info->end_ns || info->end_ns > from_ns);
}

static struct domain_sums *new_sums(const struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;
	// A filter on domains leaves out the blank one too.
	const bool shows_all = !profile->is_filtered || profile->scope.window.is_set ||
	                       profile->domains[0].is_left_out;
	struct domain_sums *sums = xp_alloc(recording->domains.count, sizeof(*sums));

	for (uint32_t i = 1; i < recording->domains.count; i++) {
		sums[i].domain = i;
		// A guest that slept or was paused throughout has no entry, and should still be
		// seen.
		sums[i].is_shown = profile->has_host && i != profile->host && shows_all &&
		                   !profile->domains[i].is_left_out && exists_in_scope(profile, i);
	}
	return sums;
}

static void add_to(struct domain_sums *sums, size_t part, double value)
{
	sums->parts[part] += value;
	sums->total += value;
	sums->is_shown = true;
}

static int compare_sums(const void *left, const void *right, void *host)
{
	const struct domain_sums *a = left, *b = right;

	return XP_ORDER(a->domain == *(uint32_t *)host, b->domain == *(uint32_t *)host) ?: XP_ORDER(b->total, a->total) ?: XP_ORDER(a->domain, b->domain);
}

/** The busiest first, and the host last. */
static void sort_sums(struct xp_profile *profile, struct domain_sums *sums)
{
	qsort_r(sums, profile->recording->domains.count, sizeof(*sums), compare_sums,
	        &profile->host);
}

static void add_shares(struct xp_table *table, const struct xp_times *times, unsigned int bits)
{
	for (enum xp_vcpu_state state = 0; state < XP_NR_STATES; state++)
		if (bits & XP_STATE_BIT(state))
			xp_table_number(table,
			                100 * xp_time_in(times, state) / xp_time_existed(times));
}

static void add_overview_cell(struct xp_table *table, struct xp_profile *profile, double value,
                              int digits)
{
	const double percent = xp_percent(profile, profile->event, value);

	if (!value)
		xp_table_text(table, "");
	else if (xp_is_timed(profile, profile->event))
		xp_table_text(table, xp_label_format(profile, "%5.1f%% %*.0f", percent, digits,
		                                     value / XP_NS_PER_MS));
	else
		xp_table_text(table, xp_label_format(profile, "%5.1f%%", percent));
}

static bool has_column(const struct xp_profile *profile, const struct domain_sums *all,
                       size_t layer)
{
	if (layer == XP_NR_LAYERS || all->parts[layer])
		return true;
	if (layer == XP_LAYER_XEN)
		return !profile->source.is_local;
	return layer < XP_LAYER_IDLE ||
	       (layer == XP_LAYER_IDLE && !profile->source.follows_processes);
}

static void add_overview_row(struct xp_table *table, struct xp_profile *profile,
                             const struct domain_sums *row, const struct domain_sums *all,
                             unsigned int known)
{
	const struct xp_domain_totals *totals = &profile->domains[row->domain];

	xp_table_text(table, row == all ? "total" : totals->label);
	for (size_t layer = 0; layer <= XP_NR_LAYERS; layer++) {
		const double value = layer < XP_NR_LAYERS ? row->parts[layer] : row->total;
		const double most = layer < XP_NR_LAYERS ? all->parts[layer] : all->total;

		if (!has_column(profile, all, layer))
			continue;
		if (!most && ((layer == XP_LAYER_XEN && !profile->source.sees_xen) ||
		              (layer == XP_LAYER_KERNEL && profile->source.misses_kernel)))
			xp_table_text(table, "unobserved");
		else if (layer <= XP_LAYER_IDLE && profile->source.lacks_layers)
			xp_table_text(table, "unknown");
		else
			add_overview_cell(table, profile, value,
			                  snprintf(NULL, 0, "%.0f", most / XP_NS_PER_MS));
	}
	if (row == all || row->domain == profile->host) {
		add_shares(table, &(struct xp_times){ 0 }, known);
	} else if (xp_time_existed(&totals->times) > 0) {
		add_shares(table, &totals->times, known);
	} else {
		for (enum xp_vcpu_state state = 0; state < XP_NR_STATES; state++)
			if (known & XP_STATE_BIT(state))
				xp_table_number(table, state == XP_UNKNOWN ? 100 : NAN);
	}
}

struct xp_table *xp_overview_table(struct xp_profile *profile)
{
	XP_AUTO_FREE struct domain_sums *sums = new_sums(profile);
	struct xp_table *table = xp_table_new();
	const unsigned int known = xp_known_states(profile);
	struct domain_sums all = { 0 };

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];

		add_to(&sums[entry->domain], entry->layer, entry->amount.value);
		add_to(&all, entry->layer, entry->amount.value);
	}
	xp_table_column(table, profile->source.is_local ? "machine" : "domain", XP_COLUMN_TEXT);
	for (size_t layer = 0; layer < XP_NR_LAYERS; layer++)
		if (has_column(profile, &all, layer))
			xp_table_column(table, xp_layer_names[layer], XP_COLUMN_DIGITS);
	xp_table_column(table, "total", XP_COLUMN_DIGITS);
	for (enum xp_vcpu_state state = 0; state < XP_NR_STATES; state++)
		if (known & XP_STATE_BIT(state))
			xp_table_column(table, states[state].name, XP_COLUMN_PERCENT);
	sort_sums(profile, sums);
	for (size_t i = 0; i < profile->recording->domains.count; i++)
		if (sums[i].is_shown)
			add_overview_row(table, profile, &sums[i], &all, known);
	if (!xp_is_one_machine(profile))
		add_overview_row(table, profile, &all, &all, known);
	return table;
}

static void add_time_columns(struct xp_table *table, unsigned int bits)
{
	for (enum xp_vcpu_state state = 0; state < XP_NR_STATES; state++)
		if (bits & XP_STATE_BIT(state))
			xp_table_column(table, states[state].ms, XP_COLUMN_MS);
}

static void add_times(struct xp_table *table, const struct xp_times *times, unsigned int bits)
{
	for (enum xp_vcpu_state state = 0; state < XP_NR_STATES; state++)
		if (bits & XP_STATE_BIT(state))
			xp_table_number(table, xp_time_in(times, state) / XP_NS_PER_MS);
}

struct xp_table *xp_accounting_table(struct xp_profile *profile)
{
	static const char *const looks[XP_NR_LOOKS] = {
		[XP_LOOK_NONE] = "",
		[XP_LOOK_FAILED] = "failed",
		[XP_LOOK_LINUX] = "linux",
		[XP_LOOK_WINDOWS] = "windows",
	};
	static const char *const texts[] = { "uuid", "type", "mode", "look", "note" };
	const struct xp_recording *recording = profile->recording;
	const uint32_t event = profile->event;
	const double period_ns = recording->session.events[event].period_ns;
	struct xp_table *table = xp_table_new();

	xp_table_column(table, "name", XP_COLUMN_TEXT);
	xp_table_column(table, "domid", XP_COLUMN_COUNT);
	for (size_t i = 0; i < XP_COUNT(texts); i++)
		xp_table_column(table, texts[i], XP_COLUMN_TEXT);
	add_time_columns(table, XP_ALL_STATES);
	xp_table_column(table, "existed_ms", XP_COLUMN_MS);
	xp_table_column(table, "samples", XP_COLUMN_COUNT);
	xp_table_column(table, "sampled_ms", XP_COLUMN_MS);
	for (size_t i = 1; i < recording->domains.count - !profile->has_host; i++) {
		const struct xp_domain_info *info = &recording->domains.items[i].info;
		const struct xp_domain_totals *totals = &profile->domains[i];
		XP_AUTO_FREE char *uuid = xp_uuid_text(info->uuid);

		xp_table_text(table, totals->label);
		xp_table_number(table, info->domid);
		xp_table_text(table, xp_label(profile, uuid));
		xp_table_text(table, info->type);
		xp_table_text(table, xp_mode_name(info->mode));
		xp_table_text(table, looks[info->look]);
		xp_table_text(table, info->note);
		add_times(table, &totals->times, XP_ALL_STATES);
		xp_table_number(table, xp_time_existed(&totals->times) / XP_NS_PER_MS);
		xp_table_number(table, totals->samples[event]);
		xp_table_number(table, xp_ms(profile, event, totals->weight[event] * period_ns));
	}
	return table;
}

/** Each of the @groups of states gets its times and then its shares. */
static struct xp_table *vcpus_table(struct xp_profile *profile, const unsigned int *groups,
                                    size_t nr_groups)
{
	struct xp_table *table = xp_table_new();

	xp_table_column(table, "domain", XP_COLUMN_TEXT);
	xp_table_column(table, "vcpu", XP_COLUMN_COUNT);
	for (size_t group = 0; group < nr_groups; group++) {
		add_time_columns(table, groups[group]);
		for (enum xp_vcpu_state state = 0; state < XP_NR_STATES; state++)
			if (groups[group] & XP_STATE_BIT(state))
				xp_table_column(table, states[state].percent, XP_COLUMN_PERCENT);
	}
	xp_table_column(table, "existed_ms", XP_COLUMN_MS);
	for (size_t i = 0; i < profile->vcpu_times.count; i++) {
		const struct xp_vcpu_times *vcpu = &profile->vcpu_times.items[i];
		const double existed_ns = xp_time_existed(&vcpu->times);

		if (!(existed_ns > 0) || vcpu->domain == profile->host ||
		    profile->domains[vcpu->domain].is_left_out ||
		    (profile->vcpus &&
		     !xp_numbers_match(profile->vcpus, xp_label_of_number(profile, vcpu->vcpu))))
			continue;
		xp_table_text(table, profile->domains[vcpu->domain].label);
		xp_table_number(table, vcpu->vcpu);
		for (size_t group = 0; group < nr_groups; group++) {
			add_times(table, &vcpu->times, groups[group]);
			add_shares(table, &vcpu->times, groups[group]);
		}
		xp_table_number(table, existed_ns / XP_NS_PER_MS);
	}
	return table;
}

struct xp_table *xp_waiting_table(struct xp_profile *profile)
{
	// Scripts that read the CSV by position know the first group alone.
	const unsigned int later = XP_STATE_BIT(XP_OFFLINE) | XP_STATE_BIT(XP_UNKNOWN);
	const unsigned int groups[] = { XP_ALL_STATES & ~later, later };

	return vcpus_table(profile, groups, XP_COUNT(groups));
}

struct xp_table *xp_brief_waiting_table(struct xp_profile *profile)
{
	return vcpus_table(profile, &(unsigned int){ xp_known_states(profile) }, 1);
}

bool xp_has_backends(const struct xp_profile *profile)
{
	for (size_t i = 0; i < profile->entries.count; i++)
		if (xp_payer_of(profile, &profile->entries.items[i]) !=
		    profile->entries.items[i].domain)
			return true;
	return false;
}

bool *xp_find_providers(const struct xp_profile *profile)
{
	const struct xp_recording *recording = profile->recording;
	bool *providers = xp_alloc(recording->domains.count, sizeof(*providers));

	for (size_t i = 1; i < recording->domains.count; i++)
		providers[i] = i == profile->host ||
		               (profile->has_host && !recording->domains.items[i].info.domid);
	for (uint32_t id = 1; id <= recording->sites.count; id++) {
		const struct xp_site *site = xp_site_at(recording, id);

		providers[site->domain] |= site->serves && site->serves != site->domain;
	}
	return providers;
}

enum xp_charge xp_charge_for(const struct xp_profile *profile, const bool *providers,
                             const struct xp_entry *entry)
{
	if (xp_payer_of(profile, entry) != entry->domain)
		return entry->domain == profile->host ? XP_XEN_FOR_IT : XP_BACKENDS;
	if (entry->layer == XP_LAYER_IDLE)
		return XP_IDLING;
	if (providers[entry->domain])
		return XP_SHARED;
	return entry->layer == XP_LAYER_XEN ? XP_XEN_FOR_IT : XP_OWN;
}

struct xp_table *xp_bill_table(struct xp_profile *profile)
{
	static const char *const names[] = { "own_ms",  "xen_ms",    "backend_ms",
		                             "idle_ms", "shared_ms", "total_ms" };
	XP_AUTO_FREE struct domain_sums *sums = new_sums(profile);
	XP_AUTO_FREE bool *providers = xp_find_providers(profile);
	struct xp_table *table = xp_table_new();

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];
		struct domain_sums *payer = &sums[xp_payer_of(profile, entry)];

		add_to(payer, xp_charge_for(profile, providers, entry), entry->amount.value);
		if (xp_is_estimate(profile, entry))
			payer->estimated += entry->amount.value;
	}
	xp_table_column(table, "domain", XP_COLUMN_TEXT);
	for (size_t i = 0; i < XP_COUNT(names); i++)
		xp_table_column(table, names[i], XP_COLUMN_MS);
	xp_table_column(table, "percent", XP_COLUMN_PERCENT);
	xp_table_column(table, "estimated_ms", XP_COLUMN_MS);
	sort_sums(profile, sums);
	for (struct domain_sums *row = sums; row < sums + profile->recording->domains.count;
	     row++) {
		if (!row->is_shown)
			continue;
		if (!profile->source.sees_xen)
			row->parts[XP_XEN_FOR_IT] = NAN;
		xp_table_text(table, profile->domains[row->domain].label);
		for (size_t charge = 0; charge < XP_NR_CHARGES; charge++)
			xp_table_number(table, xp_ms(profile, profile->event, row->parts[charge]));
		xp_table_number(table, xp_ms(profile, profile->event, row->total));
		xp_table_number(table, xp_percent(profile, profile->event, row->total));
		xp_table_number(table, xp_ms(profile, profile->event, row->estimated));
	}
	return table;
}

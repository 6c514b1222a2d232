// SPDX-License-Identifier: GPL-3.0-or-later
// Findings about what CPU time is spent on: clocks, spinning, Xen's work, and backends.
#include "lib/findings/cpu_time.h"

#include <inttypes.h>

#include "lib/findings/activities.h"
#include "lib/profile/spaces.h"

#define MIN_SAMPLES 20
// Shares of a process's or a domain's work.
#define MIN_CLOCK 0.1
#define MIN_SPINNING 0.15
#define MIN_IN_XEN 0.3
#define MIN_FOR_ONE_GUEST 0.3
// Shares of one CPU.
#define MIN_WASTE 0.05
#define MIN_LOAD 0.1

/** What an amount of a domain's time has in common. */
enum grouping {
	BY_PROCESS,       // all of its work
	BY_PROCESS_CLOCK, // and reading the clock
	BY_PROCESS_CLOCK_IN_XEN,
	BY_CAUSE,    // in Xen
	BY_PAYER,    // for another domain
	BY_FUNCTION, // that reads the clock in one process, or that spins
};

struct group_key {
	const char *label, *function;
	uint32_t domain;
	uint32_t grouping;
};

struct group {
	struct xp_amount amount;
	const char *function; // that has the most of it, or NULL
	double largest;
};

struct domain_work {
	struct xp_amount all, in_xen; // the second leaves out the clock and spinning
	struct group spinning;
	const char *costliest; // of its causes
	double costliest_ns, clock_ns;
};

struct work {
	struct xp_search *search;
	struct domain_work *domains;
	struct xp_intern keys;
	XP_ARRAY(struct group) groups;
};

static struct group *group_for(struct work *work, struct group_key key)
{
	const uint32_t index = xp_intern(&work->keys, &key) - 1;

	if (index == work->groups.count)
		XP_PUSH(&work->groups, (struct group){ 0 });
	return &work->groups.items[index];
}

static struct group *group_at(struct work *work, uint32_t domain, enum grouping grouping,
                              const char *label)
{
	return group_for(
		work, (struct group_key){ .label = label, .domain = domain, .grouping = grouping });
}

/** @process is NULL for spinning, which is added up for a whole domain. */
static void add_activity(struct work *work, const char *process, const char *function,
                         const struct xp_entry *entry)
{
	const struct group_key key = { .label = process,
		                       .function = function,
		                       .domain = entry->domain,
		                       .grouping = BY_FUNCTION };
	const double in_function = group_for(work, key)->amount.value += entry->amount.value;
	struct group *group = process ? group_at(work, entry->domain, BY_PROCESS_CLOCK, process)
	                              : &work->domains[entry->domain].spinning;

	xp_amount_add(&group->amount, entry->amount);
	if (function && in_function > group->largest) {
		group->largest = in_function;
		group->function = function;
	}
}

static void add_cause(struct work *work, const struct xp_entry *entry)
{
	struct xp_profile *profile = work->search->profile;
	struct domain_work *domain = &work->domains[entry->domain];
	const struct xp_cause_labels labels =
		xp_labels_of_cause(profile, &xp_entry_site(profile, entry)->cause);
	const char *cause = *labels.hypercall ? labels.hypercall : labels.exit;
	struct group *group = group_at(work, entry->domain, BY_CAUSE, cause);

	xp_amount_add(&domain->in_xen, entry->amount);
	xp_amount_add(&group->amount, entry->amount);
	if (group->amount.value > domain->costliest_ns) {
		domain->costliest_ns = group->amount.value;
		domain->costliest = cause;
	}
}

static void add_entry(struct work *work, struct xp_activities *activities,
                      const struct xp_entry *entry)
{
	struct xp_profile *profile = work->search->profile;
	struct domain_work *domain = &work->domains[entry->domain];
	const struct xp_activity activity = xp_activity_of(activities, entry);
	const uint32_t payer = xp_payer_of(profile, entry);

	xp_amount_add(&domain->all, entry->amount);
	// A stub domain does nothing else.
	if (payer != entry->domain && !profile->recording->domains.items[entry->domain].info.owner)
		xp_amount_add(
			&group_at(work, entry->domain, BY_PAYER, profile->domains[payer].label)
				 ->amount,
			entry->amount);
	if (activity.kind == XP_SPINS) {
		add_activity(work, NULL, activity.function, entry);
	} else if (activity.kind == XP_READS_CLOCK) {
		const char *process = xp_process_label(profile, entry);

		add_activity(work, process, activity.function, entry);
		domain->clock_ns += entry->amount.value;
		if (entry->layer == XP_LAYER_XEN)
			xp_amount_add(
				&group_at(work, entry->domain, BY_PROCESS_CLOCK_IN_XEN, process)
					 ->amount,
				entry->amount);
	} else if (entry->layer == XP_LAYER_XEN) {
		add_cause(work, entry);
	}
}

static bool is_work(const struct xp_search *search, const struct xp_entry *entry)
{
	return entry->layer < XP_LAYER_IDLE && entry->event == search->profile->event &&
	       xp_is_subject(search, entry->domain);
}

static void add_entries(struct work *work)
{
	struct xp_profile *profile = work->search->profile;
	const struct xp_entry *entries = profile->entries.items;
	XP_AUTO(xp_activities) activities = xp_activities_new(profile);

	for (size_t i = 0; i < profile->entries.count; i++)
		if (is_work(work->search, &entries[i]))
			add_entry(work, activities, &entries[i]);
	for (size_t i = 0; i < profile->entries.count; i++)
		if (work->domains[entries[i].domain].clock_ns >= MIN_WASTE * work->search->ns &&
		    is_work(work->search, &entries[i]))
			xp_amount_add(&group_at(work, entries[i].domain, BY_PROCESS,
			                        xp_process_label(profile, &entries[i]))
			                       ->amount,
			              entries[i].amount);
}

static bool stands_out(const struct work *work, struct xp_amount part, struct xp_amount whole,
                       double min_share, double min_cpus)
{
	return part.samples >= MIN_SAMPLES && part.value >= min_share * whole.value &&
	       part.value >= min_cpus * work->search->ns;
}

static const char *measure(const struct work *work, struct xp_amount part, struct xp_amount whole)
{
	return xp_label_format(work->search->profile,
	                       "That is %.0f of its %.0f ms, by %" PRIu64 " samples.",
	                       part.value / XP_NS_PER_MS, whole.value / XP_NS_PER_MS, part.samples);
}

static const char *callers_command(const struct work *work, uint32_t domain, const char *function)
{
	struct xp_profile *profile = work->search->profile;

	return xp_report_command_for(work->search, domain,
	                             function && profile->recording->session.stacks
	                                     ? xp_label_format(profile, "--callers=%s", function)
	                                     : "--by=process,exit,symbol");
}

static void find_clock(struct work *work, struct group_key key, struct group clock)
{
	struct xp_profile *profile = work->search->profile;
	const char *label = profile->domains[key.domain].label;
	const struct xp_amount all = group_at(work, key.domain, BY_PROCESS, key.label)->amount;
	const double in_xen =
		group_at(work, key.domain, BY_PROCESS_CLOCK_IN_XEN, key.label)->amount.value;

	if (!stands_out(work, clock.amount, all, MIN_CLOCK, MIN_WASTE))
		return;
	XP_PUSH(&work->search->found,
	        (struct xp_finding){
			.kind = "clock",
			.domain = label,
			.text = xp_label_format(
				profile,
				"%s%s%s spends %.0f%% of its time reading the clock through %s.",
				key.label, *key.label ? " in " : "", label,
				100 * clock.amount.value / all.value,
				in_xen >= MIN_CLOCK * clock.amount.value ? "Xen" : "its kernel"),
			.evidence = xp_label_format(profile,
	                                            "%s With the TSC as the guest's clock source, "
	                                            "most clocks need neither.",
	                                            measure(work, clock.amount, all)),
			.command = callers_command(work, key.domain, clock.function),
			.ns = clock.amount.value,
		});
}

static void find_backend(struct work *work, struct group_key key, struct xp_amount amount)
{
	struct xp_profile *profile = work->search->profile;
	const struct xp_amount all = work->domains[key.domain].all;

	if (!stands_out(work, amount, all, MIN_FOR_ONE_GUEST, MIN_LOAD))
		return;
	XP_PUSH(&work->search->found,
	        (struct xp_finding){
			.kind = "backend",
			.domain = key.label,
			.text = xp_label_format(profile, "%.0f%% of %s's time is for %s.",
	                                        100 * amount.value / all.value,
	                                        profile->domains[key.domain].label, key.label),
			.evidence = measure(work, amount, all),
			.command = xp_report_command_for(work->search, key.domain,
	                                                 "--by=serves,thread"),
			.ns = amount.value,
		});
}

static void find_spinning(struct work *work, uint32_t domain)
{
	struct xp_profile *profile = work->search->profile;
	const struct domain_work *own = &work->domains[domain];
	const char *label = profile->domains[domain].label;

	if (!stands_out(work, own->spinning.amount, own->all, MIN_SPINNING, MIN_WASTE))
		return;
	XP_PUSH(&work->search->found,
	        (struct xp_finding){
			.kind = "spinning",
			.domain = label,
			.text = xp_label_format(
				profile,
				"%s spends %.0f%% of its time spinning, for a lock or "
				"for its other vCPUs.",
				label, 100 * own->spinning.amount.value / own->all.value),
			.evidence = measure(work, own->spinning.amount, own->all),
			.command = callers_command(work, domain, own->spinning.function),
			.ns = own->spinning.amount.value,
		});
}

/** A PV dom0 always has much of its time in Xen, and few can choose another. */
static void find_xens_work(struct work *work, uint32_t domain)
{
	struct xp_profile *profile = work->search->profile;
	const struct domain_work *own = &work->domains[domain];
	const char *label = profile->domains[domain].label;
	const bool is_pv = !strcmp(profile->recording->domains.items[domain].info.type, "pv");

	if (xp_is_dom0(work->search, domain) ||
	    !stands_out(work, own->in_xen, own->all, MIN_IN_XEN, MIN_LOAD))
		return;
	XP_PUSH(&work->search->found,
	        (struct xp_finding){
			.kind = "xen",
			.domain = label,
			.text = xp_label_format(
				profile,
				"%s spends %.0f%% of its time in Xen, %.0f%% of that "
				"on %s.",
				label, 100 * own->in_xen.value / own->all.value,
				100 * own->costliest_ns / own->in_xen.value,
				strcmp(own->costliest, "entry")
					? own->costliest
					: "passing on system calls and events"),
			.evidence = xp_label_format(
				profile, "%s%s", measure(work, own->in_xen, own->all),
				is_pv ? " It is a PV guest; as PVH or HVM it would need Xen less."
				      : ""),
			.command = xp_report_command_for(work->search, domain,
	                                                 "--layer=xen --by=exit,hypercall,process"),
			.ns = own->in_xen.value,
		});
}

void xp_find_in_cpu_time(struct xp_search *search)
{
	const size_t nr_domains = search->profile->recording->domains.count;
	XP_AUTO_FREE struct domain_work *domains = xp_alloc(nr_domains, sizeof(*domains));
	struct work work = { .search = search,
		             .domains = domains,
		             .keys.key_size = sizeof(struct group_key) };

	add_entries(&work);
	for (uint32_t domain = 1; domain < nr_domains; domain++) {
		find_spinning(&work, domain);
		find_xens_work(&work, domain);
	}
	// Looking a group up may add another, so these are copies.
	for (uint32_t id = 1; id <= work.groups.count; id++) {
		const struct group_key key =
			*(const struct group_key *)xp_intern_key(&work.keys, id);

		if (key.grouping == BY_PROCESS_CLOCK)
			find_clock(&work, key, work.groups.items[id - 1]);
		else if (key.grouping == BY_PAYER)
			find_backend(&work, key, work.groups.items[id - 1].amount);
	}
	xp_intern_clear(&work.keys);
	free(work.groups.items);
}

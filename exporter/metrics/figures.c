// SPDX-License-Identifier: GPL-3.0-or-later
// The figures of one recording, with their labels in Prometheus's text format.
#include "exporter/metrics/figures.h"

#include <glib.h>
#include <math.h>

#include "exporter/names.h"
#include "lib/view/domain_tables.h"
#include "lib/view/waits/rows.h"

#define MAX_THIEVES 4 // of a domain, in one recording

const struct xp_family_text xp_families[XP_NR_FAMILIES] = {
	[XP_CPU_SECONDS] = { "xenprof_cpu_seconds_total",
	                     "CPU time, by the domain that ran and its layer." },
	[XP_BILL_SECONDS] = { "xenprof_bill_seconds_total",
	                      "The same CPU time, by the domain that it was spent for." },
	[XP_VCPU_SECONDS] = { "xenprof_vcpu_seconds_total",
	                      "Time of a domain's vCPUs in each state, by Xen's accounting." },
	[XP_STOLEN_SECONDS] = { "xenprof_stolen_seconds_total",
	                        "Time that a domain's vCPUs waited for a CPU, by who had it." },
	[XP_WAITS] = { "xenprof_waits_total", "How often a domain's vCPUs waited for a CPU." },
	[XP_RECORDED_SECONDS] = { "xenprof_recorded_seconds_total",
	                          "Time that the other counters cover. It stands still in a gap." },
	[XP_SAMPLES] = { "xenprof_samples_total", "Samples that were kept." },
	[XP_LOST_SAMPLES] = { "xenprof_lost_samples_total",
	                      "Samples that Xen took, but had no room for." },
	[XP_UNANSWERED_SAMPLES] = { "xenprof_unanswered_samples_total",
	                            "Kept samples that an agent or a worker did not name in "
	                            "time." },
};

struct sums {
	double layers[XP_NR_LAYERS], charges[XP_NR_CHARGES];
	bool has_time;
};

/** KEY="NAME". A recording's names are printable, so they hold no newline or tab. */
static char *label_of(const char *key, const char *name)
{
	g_autoptr(GString) value = g_string_new(name);

	g_string_replace(value, "\\", "\\\\", 0);
	g_string_replace(value, "\"", "\\\"", 0);
	return xp_format("%s=\"%s\"", key, value->str);
}

static char *identity_of(struct xp_profile *profile, uint32_t domain)
{
	const struct xp_identity identity = xp_identity_of(profile, domain);
	XP_AUTO_FREE char *name = label_of("domain", identity.name);

	return *identity.uuid ? xp_format("%s,uuid=\"%s\"", name, identity.uuid) : XP_TAKE(name);
}

static void put(FILE *out, enum xp_family family, const char *labels, const char *overflow,
                double value)
{
	if (!isnan(value))
		fprintf(out, "%d\t%s\t%s\t%.9f\n", family, labels, overflow, value);
}

static void put_part(FILE *out, enum xp_family family, const char *identity, const char *key,
                     const char *part, double ns)
{
	XP_AUTO_FREE char *labels = xp_format("%s,%s=\"%s\"", identity, key, part);
	XP_AUTO_FREE char *overflow =
		xp_format("domain=\"" XP_OTHER_DOMAINS "\",%s=\"%s\"", key, part);

	put(out, family, labels, overflow, ns / XP_NS_PER_S);
}

static void put_domain(struct xp_profile *profile, uint32_t domain, struct sums *sums, FILE *out)
{
	static const char *const charges[XP_NR_CHARGES] = {
		[XP_OWN] = "own",     [XP_XEN_FOR_IT] = "xen", [XP_BACKENDS] = "backend",
		[XP_IDLING] = "idle", [XP_SHARED] = "shared",
	};
	static const char *const states[XP_NR_STATES] = {
		[XP_RUNNING] = "running", [XP_RUNNABLE] = "waiting", [XP_BLOCKED] = "blocked",
		[XP_OFFLINE] = "offline", [XP_UNKNOWN] = "unknown",
	};
	const struct xp_times *times = &profile->domains[domain].times;
	XP_AUTO_FREE char *identity = identity_of(profile, domain);

	if (!profile->source.sees_xen) {
		sums->layers[XP_LAYER_XEN] = sums->layers[XP_LAYER_XEN] ?: NAN;
		sums->charges[XP_XEN_FOR_IT] = NAN;
	}
	for (size_t i = 0; i < XP_NR_LAYERS; i++)
		put_part(out, XP_CPU_SECONDS, identity, "layer", xp_layer_names[i],
		         sums->layers[i]);
	for (size_t i = 0; i < XP_NR_CHARGES; i++)
		put_part(out, XP_BILL_SECONDS, identity, "charge", charges[i], sums->charges[i]);
	for (enum xp_vcpu_state i = 0; domain != profile->host && i < XP_NR_STATES; i++)
		if (i != XP_UNKNOWN || xp_time_in(times, i) > 0)
			put_part(out, XP_VCPU_SECONDS, identity, "state", states[i],
			         xp_time_in(times, i));
}

static void put_thief(FILE *out, const char *identity, const char *thief, double ns)
{
	XP_AUTO_FREE char *name = label_of("thief", thief);
	XP_AUTO_FREE char *labels = xp_format("%s,%s", identity, name);

	put(out, XP_STOLEN_SECONDS, labels,
	    "domain=\"" XP_OTHER_DOMAINS "\",thief=\"" XP_OTHER_DOMAINS "\"", ns / XP_NS_PER_S);
}

struct theft {
	uint32_t domain;
	const char *thief; // a label
	double ns;
	uint64_t count;
};

static int compare_thieves(const void *left, const void *right)
{
	const struct theft *a = left, *b = right;

	return XP_ORDER(a->domain, b->domain) ?: strcmp(a->thief, b->thief);
}

static int compare_times(const void *left, const void *right)
{
	const struct theft *a = left, *b = right;

	return XP_ORDER(a->domain, b->domain) ?: XP_ORDER(b->ns, a->ns);
}

static const char *thief_of(struct xp_profile *profile, const struct xp_wait_key *key)
{
	return key->kind == XP_THIEF_DOMAIN ? xp_identity_of(profile, key->thief).name
	                                    : xp_thief_label(profile, key->kind, key->thief);
}

/** One for each domain and thief, a domain's worst first. Returns how many. */
static size_t list_thefts(struct xp_profile *profile, struct theft *thefts)
{
	size_t count = 0;

	for (size_t i = 0; i < profile->waits.cells.count; i++) {
		const struct xp_wait_cell *cell = &profile->waits.cells.items[i];

		thefts[i] = (struct theft){ .domain = cell->key.domain,
			                    .thief = thief_of(profile, &cell->key),
			                    .ns = cell->sum.ns,
			                    .count = cell->sum.count };
	}
	qsort(thefts, profile->waits.cells.count, sizeof(*thefts), compare_thieves);
	for (size_t i = 0; i < profile->waits.cells.count; i++) {
		if (count && !compare_thieves(&thefts[count - 1], &thefts[i])) {
			thefts[count - 1].ns += thefts[i].ns;
			thefts[count - 1].count += thefts[i].count;
		} else {
			thefts[count++] = thefts[i];
		}
	}
	qsort(thefts, count, sizeof(*thefts), compare_times);
	return count;
}

/** Each pair of guests would be a series, so the lesser thieves are added up. */
static void put_waits(struct xp_profile *profile, FILE *out)
{
	XP_AUTO_FREE struct theft *thefts =
		xp_alloc(profile->waits.cells.count + 1, sizeof(*thefts));
	const size_t count = list_thefts(profile, thefts);

	for (size_t first = 0, i; first < count; first = i) {
		XP_AUTO_FREE char *identity = identity_of(profile, thefts[first].domain);
		uint64_t waits = 0;

		for (i = first; i < count && thefts[i].domain == thefts[first].domain; i++) {
			put_thief(out, identity,
			          i - first < MAX_THIEVES ? thefts[i].thief : XP_OTHER_DOMAINS,
			          thefts[i].ns);
			waits += thefts[i].count;
		}
		put(out, XP_WAITS, identity, "domain=\"" XP_OTHER_DOMAINS "\"", (double)waits);
	}
}

void xp_figures_write(struct xp_profile *profile, FILE *out)
{
	const size_t nr_domains = profile->recording->domains.count;
	XP_AUTO_FREE struct sums *sums = xp_alloc(nr_domains, sizeof(*sums));
	XP_AUTO_FREE bool *providers = xp_find_providers(profile);
	uint64_t unanswered = 0;

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct xp_entry *entry = &profile->entries.items[i];
		struct sums *runner = &sums[entry->domain],
			    *payer = &sums[xp_payer_of(profile, entry)];

		runner->layers[entry->layer] += entry->amount.value;
		payer->charges[xp_charge_for(profile, providers, entry)] += entry->amount.value;
		runner->has_time = payer->has_time = true;
		if (xp_entry_site(profile, entry)->guest_end == XENPROF_END_NO_ANSWER)
			unanswered += entry->amount.samples;
	}
	for (uint32_t i = 1; i < nr_domains; i++)
		if (sums[i].has_time || xp_time_sum(&profile->domains[i].times) > 0)
			put_domain(profile, i, &sums[i], out);
	put_waits(profile, out);
	put(out, XP_RECORDED_SECONDS, "", "",
	    (double)xp_profile_duration_ns(profile) / XP_NS_PER_S);
	put(out, XP_SAMPLES, "", "", (double)profile->recording->kept);
	put(out, XP_LOST_SAMPLES, "", "", (double)xp_profile_lost(profile));
	put(out, XP_UNANSWERED_SAMPLES, "", "", (double)unanswered);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// What `stat` shows of an interval: each domain's totals, and its calls by name.
#include "coordinator/stat/figures.h"

#include <math.h>
#include <string.h>
#include <xen/event_channel.h>

#include "lib/arch/registry.h"
#include "lib/symbolize/causes.h"

#define WHOLLY_COUNTED_PERCENT 99

/** One domain's figures, while they are being summed. */
struct summing {
	const struct xp_stat_interval *interval;
	struct xp_stat_figures *figures;
	struct xp_stat_totals *totals;
	uint64_t running, counted[XENPROF_STAT_EVENTS]; // in ticks
	GHashTable *calls;                              // from a name to its index, plus one
};

static double to_ms(const struct xp_stat_interval *interval, uint64_t ticks)
{
	return (double)ticks / interval->info.cpu_khz;
}

/** XP_STAT_KINDS for what is no call. */
static enum xp_stat_kind kind_of(const struct xenprof_cause *cause)
{
	switch (cause->kind) {
	case XENPROF_CAUSE_HYPERCALL:
		return XP_STAT_HYPERCALL;
	case XENPROF_CAUSE_MULTICALL:
		return XP_STAT_SUBCALL;
	case XENPROF_STAT_DELIVERY:
		return XP_STAT_EVENT;
	case XENPROF_STAT_SWITCH:
		return XP_STAT_SWITCH;
	case XENPROF_STAT_RUNNING:
	case XENPROF_STAT_COUNTER:
		return XP_STAT_KINDS;
	default:
		return XP_STAT_EXIT;
	}
}

static char *name_of(const struct xenprof_cause *cause)
{
	static const char *const deliveries[XENPROF_NR_DELIVERIES] = {
		[XENPROF_DELIVERY_INTERDOMAIN] = "interdomain",
		[XENPROF_DELIVERY_PIRQ] = "pirq",
		[XENPROF_DELIVERY_VIRQ] = "virq",
		[XENPROF_DELIVERY_IPI] = "ipi",
	};

	if (cause->kind == XENPROF_STAT_DELIVERY)
		return xp_format("%s", deliveries[cause->number % XENPROF_NR_DELIVERIES]);
	if (cause->kind == XENPROF_STAT_SWITCH)
		return xp_format("switch");
	return xp_hypercall_name(cause) ?: xp_exit_name(xp_host_arch, cause);
}

static bool sends_event(const struct xenprof_cause *cause)
{
	return (cause->kind == XENPROF_CAUSE_HYPERCALL || cause->kind == XENPROF_CAUSE_MULTICALL) &&
	       cause->number == __HYPERVISOR_event_channel_op && cause->detail == EVTCHNOP_send;
}

static void add_to_totals(void *context, const struct xenprof_cause *cause,
                          const struct xp_stat_sum *sum)
{
	struct summing *summing = context;
	struct xp_stat_totals *totals = summing->totals;
	const enum xp_stat_kind kind = kind_of(cause);

	if (cause->kind == XENPROF_STAT_RUNNING) {
		summing->running = sum->ticks;
	} else if (cause->kind == XENPROF_STAT_COUNTER) {
		totals->hardware[cause->number % XENPROF_STAT_EVENTS] = (double)sum->count;
		summing->counted[cause->number % XENPROF_STAT_EVENTS] = sum->ticks;
	} else {
		totals->counts[kind] += (double)sum->count;
		totals->ms[kind] += to_ms(summing->interval, sum->ticks);
	}
	if (sends_event(cause))
		totals->events_sent += (double)sum->count;
}

/** The XENPROF_STAT_UNSEEN_* without any of which @domain's count of @kind is whole. */
static uint32_t needs(const struct xp_stat_domain *domain, enum xp_stat_kind kind)
{
	const bool may_be_pv = !domain->type || !strcmp(domain->type, "pv");
	const uint32_t exits = may_be_pv && domain->type ? 0 : XENPROF_STAT_UNSEEN_VM_EXITS;
	const uint32_t masks[XP_STAT_KINDS] = {
		[XP_STAT_HYPERCALL] = exits | (may_be_pv ? XENPROF_STAT_UNSEEN_PV_HYPERCALLS : 0),
		[XP_STAT_EXIT] = exits | (may_be_pv ? XENPROF_STAT_UNSEEN_PV_TRAPS : 0),
		[XP_STAT_EVENT] = XENPROF_STAT_UNSEEN_DELIVERIES,
		[XP_STAT_SWITCH] = XENPROF_STAT_UNSEEN_SWITCHES,
		[XP_STAT_SUBCALL] = XENPROF_STAT_UNSEEN_MULTICALLS,
	};

	return masks[kind];
}

static bool is_counted(const struct xp_stat_interval *interval, uint32_t event)
{
	return interval->counts.advanced >> event & 1 &&
	       !(interval->unseen & XENPROF_STAT_UNSEEN_SWITCHES);
}

static struct xp_stat_totals sum_domain(const struct xp_stat_interval *interval,
                                        const struct xp_stat_domain *domain)
{
	const bool is_xen = domain->domid == XP_STAT_IDLE_DOMID;
	struct xp_stat_totals totals = { .domain = domain, .counted_percent = NAN };
	struct summing summing = { .interval = interval, .totals = &totals };

	xp_stat_for_each(domain, add_to_totals, &summing);
	for (enum xp_stat_kind kind = 0; kind < XP_STAT_KINDS; kind++)
		if (interval->unseen & needs(domain, kind) || (is_xen && kind != XP_STAT_SWITCH))
			totals.counts[kind] = totals.ms[kind] = NAN;
	if (isnan(totals.counts[XP_STAT_HYPERCALL]))
		totals.events_sent = NAN;
	totals.cpu_ms = is_xen || isnan(totals.counts[XP_STAT_SWITCH])
	                        ? NAN
	                        : to_ms(interval, summing.running);
	for (uint32_t i = 0; i < XENPROF_STAT_EVENTS; i++) {
		if (!is_counted(interval, i) || (summing.running && !summing.counted[i]))
			totals.hardware[i] = NAN;
		if (is_counted(interval, i) && totals.cpu_ms > 0)
			totals.counted_percent = fmin(
				totals.counted_percent,
				fmin(100.0 * (double)summing.counted[i] / (double)summing.running,
			             100));
	}
	return totals;
}

static void add_ratios(struct xp_stat_figures *figures, const struct xp_stat_interval *interval)
{
	const int cycles = xp_stat_find_event(&interval->events, "cycles", &interval->info);
	const int done = xp_stat_find_event(&interval->events, "instructions", &interval->info);
	const int misses = xp_stat_find_event(&interval->events, "cache-misses", &interval->info);
	double all_misses = 0;

	figures->has_ipc = cycles >= 0 && done >= 0;
	figures->has_misses = misses >= 0;
	for (size_t i = 0; misses >= 0 && i < figures->domains.count; i++)
		all_misses += fmax(figures->domains.items[i].hardware[misses], 0);
	for (size_t i = 0; i < figures->domains.count; i++) {
		struct xp_stat_totals *totals = &figures->domains.items[i];
		const double *events = totals->hardware;

		totals->ipc = figures->has_ipc ? events[done] / events[cycles] : NAN;
		totals->mpki =
			misses >= 0 && done >= 0 ? 1000 * events[misses] / events[done] : NAN;
		totals->miss_percent = misses >= 0 ? 100 * events[misses] / all_misses : NAN;
	}
}

/** Operations that have no name share their hypercall's row. */
static void add_call(void *context, const struct xenprof_cause *cause,
                     const struct xp_stat_sum *sum)
{
	struct summing *summing = context;
	struct xp_stat_figures *figures = summing->figures;
	const enum xp_stat_kind kind = kind_of(cause);

	if (kind == XP_STAT_KINDS || isnan(summing->totals->counts[kind]))
		return;
	XP_AUTO_FREE char *name = name_of(cause);
	char *key = xp_format("%u %s", kind, name);
	size_t index = GPOINTER_TO_SIZE(g_hash_table_lookup(summing->calls, key));

	if (!index) {
		XP_PUSH(&figures->calls, (struct xp_stat_call){ .of = summing->totals,
		                                                .kind = kind,
		                                                .name = XP_TAKE(name) });
		index = figures->calls.count;
	}
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	g_hash_table_insert(summing->calls, key, GSIZE_TO_POINTER(index));
	xp_stat_sum_add(&figures->calls.items[index - 1].sum, sum);
}

static void add_notes(struct xp_stat_figures *figures, const struct xp_stat_interval *interval)
{
	static const char *const unseen[] = {
		"PV guests' hypercalls",
		"PV guests' traps",
		"HVM guests' exits and hypercalls",
		"calls in multicalls",
		"events received",
		"switches, CPU time and hardware events",
	};
	const struct xp_stat_events *events = &interval->events;
	double least = 100;

	for (size_t i = 0; i < XP_COUNT(unseen); i++)
		if (interval->unseen >> i & 1)
			g_ptr_array_add(figures->notes,
			                xp_format("%s: this Xen's code has no known place to count "
			                          "them",
			                          unseen[i]));
	for (uint32_t i = 0; i < events->count; i++)
		if (!(interval->counts.advanced >> i & 1))
			g_ptr_array_add(
				figures->notes,
				xp_format("%s: %s", events->items[i].name,
			                  i < events->nr_counted
			                          ? "this CPU's counter for it has not moved"
			                          : events->reason));
	for (size_t i = 0; i < figures->domains.count; i++)
		least = fmin(least, figures->domains.items[i].counted_percent);
	if (least < WHOLLY_COUNTED_PERCENT)
		g_ptr_array_add(
			figures->notes,
			xp_format("hardware events for up to %.0f%% of a domain's time: the "
		                  "counters were reset, or given to the vPMU",
		                  100 - least));
}

bool xp_stat_word_is_domain(const char *word, const struct xp_stat_domain *domain)
{
	if (domain->domid == XP_STAT_IDLE_DOMID)
		return !g_ascii_strcasecmp(word, XP_HOST_WORD);
	return xp_word_is_domain(word, domain->name, domain->domid) ||
	       xp_pattern_is_domain(word, domain->name, domain->domid) ||
	       xp_word_is_uuid(word, domain->uuid);
}

static void keep_chosen(struct xp_stat_figures *figures, char *const *words)
{
	size_t kept = 0;

	for (size_t i = 0; i < figures->domains.count; i++) {
		char *const *word = words;

		while (*word && !xp_stat_word_is_domain(*word, figures->domains.items[i].domain))
			word++;
		if (*word)
			figures->domains.items[kept++] = figures->domains.items[i];
	}
	figures->domains.count = kept;
}

/** Namesakes, such as a guest before and after a reboot, are told apart by their domids. */
static char *word_of(const struct xp_stat_counts *counts, const struct xp_stat_domain *domain)
{
	if (domain->domid == XP_STAT_IDLE_DOMID)
		return xp_format(XP_HOST_WORD);
	for (size_t i = 0; i < counts->domains.count; i++)
		if (counts->domains.items[i] != domain &&
		    !strcmp(counts->domains.items[i]->name, domain->name))
			return xp_format("%s#%u", domain->name, domain->domid);
	return xp_domain_word(domain->name, domain->domid);
}

static int compare_domains(const void *first, const void *second)
{
	const struct xp_stat_totals *a = first, *b = second;
	const double a_ms = fmax(a->cpu_ms, -1), b_ms = fmax(b->cpu_ms, -1);

	return (a_ms < b_ms) - (a_ms > b_ms) ?: a->domain->domid - b->domain->domid;
}

static int compare_calls(const void *first, const void *second)
{
	const struct xp_stat_call *a = first, *b = second;

	return (a->sum.ticks < b->sum.ticks) - (a->sum.ticks > b->sum.ticks)
	               ?: a->of->domain->domid - b->of->domain->domid ?: strcmp(a->name, b->name);
}

struct xp_stat_figures *xp_stat_figures_new(const struct xp_stat_interval *interval,
                                            char *const *words)
{
	struct xp_stat_figures *figures = xp_alloc(1, sizeof(*figures));
	const struct xp_stat_counts *counts = &interval->counts;

	figures->notes = g_ptr_array_new_with_free_func(free);
	for (size_t i = 0; i < counts->domains.count; i++)
		XP_PUSH(&figures->domains, sum_domain(interval, counts->domains.items[i]));
	add_ratios(figures, interval);
	if (words)
		keep_chosen(figures, words);
	add_notes(figures, interval);
	if (figures->domains.count)
		qsort(figures->domains.items, figures->domains.count,
		      sizeof(*figures->domains.items), compare_domains);
	for (size_t i = 0; i < figures->domains.count; i++) {
		struct xp_stat_totals *totals = &figures->domains.items[i];
		g_autoptr(GHashTable) calls =
			g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);

		totals->word = word_of(counts, totals->domain);
		xp_stat_for_each(
			totals->domain, add_call,
			&(struct summing){ .figures = figures, .totals = totals, .calls = calls });
	}
	if (figures->calls.count)
		qsort(figures->calls.items, figures->calls.count, sizeof(*figures->calls.items),
		      compare_calls);
	return figures;
}

void xp_stat_figures_drop(struct xp_stat_figures **pointer)
{
	struct xp_stat_figures *figures = XP_TAKE(*pointer);

	if (!figures)
		return;
	for (size_t i = 0; i < figures->domains.count; i++)
		free(figures->domains.items[i].word);
	for (size_t i = 0; i < figures->calls.count; i++)
		free(figures->calls.items[i].name);
	free(figures->domains.items);
	free(figures->calls.items);
	g_ptr_array_unref(figures->notes);
	free(figures);
}

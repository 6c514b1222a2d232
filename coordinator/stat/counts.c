// SPDX-License-Identifier: GPL-3.0-or-later
// Xen's exact counts, summed for each domain, and what each has grown by in an interval.
#include "coordinator/stat/counts.h"

struct entry {
	uint64_t key; // first, as g_int64_hash() needs
	struct xenprof_cause cause;
	struct xp_stat_sum total, before;
};

#define FOR_EACH_ENTRY(entry, iterator, domain)                                                    \
	for (g_hash_table_iter_init(&(iterator), (domain)->sums);                                  \
	     g_hash_table_iter_next(&(iterator), (void **)&(entry), NULL);)

static void free_domain(struct xp_stat_domain *domain)
{
	g_hash_table_unref(domain->sums);
	free(domain->name);
	free(domain);
}

void xp_stat_counts_free(struct xp_stat_counts *counts)
{
	for (size_t i = 0; i < counts->domains.count; i++)
		free_domain(counts->domains.items[i]);
	free(counts->domains.items);
}

struct xp_stat_domain *xp_stat_domain_of(struct xp_stat_counts *counts, uint16_t domid)
{
	for (size_t i = counts->domains.count; i--;)
		if (counts->domains.items[i]->domid == domid &&
		    !counts->domains.items[i]->is_forgotten)
			return counts->domains.items[i];

	struct xp_stat_domain *domain = xp_alloc(1, sizeof(*domain));

	domain->domid = domid;
	domain->name = domid == XP_STAT_IDLE_DOMID ? xp_format(XP_HOST_WORD)
	                                           : xp_format("Domain-%u", domid);
	domain->sums = g_hash_table_new_full(g_int64_hash, g_int64_equal, free, NULL);
	XP_PUSH(&counts->domains, domain); // NOLINT(bugprone-sizeof-expression)
	return domain;
}

void xp_stat_sum_add(struct xp_stat_sum *sum, const struct xp_stat_sum *more)
{
	sum->count += more->count;
	sum->ticks += more->ticks;
	sum->longest = XP_MAX(sum->longest, more->longest);
}

static struct entry *entry_of(struct xp_stat_domain *domain, const struct xenprof_cause *cause)
{
	const uint64_t key =
		(uint64_t)cause->kind << 32 | (uint32_t)cause->number << 16 | cause->detail;
	struct entry *entry = g_hash_table_lookup(domain->sums, &key);

	if (!entry) {
		entry = xp_alloc(1, sizeof(*entry));
		entry->key = key;
		entry->cause = *cause;
		g_hash_table_add(domain->sums, entry);
	}
	return entry;
}

void xp_stat_counts_update(struct xp_stat_counts *counts, const struct xenprof_stat_row *rows,
                           size_t nr_rows)
{
	struct xp_stat_domain *domain = NULL;
	GHashTableIter iterator;
	struct entry *entry;

	for (size_t i = 0; i < counts->domains.count; i++) {
		if (counts->domains.items[i]->is_forgotten)
			continue;
		FOR_EACH_ENTRY(entry, iterator, counts->domains.items[i])
		{
			entry->total.count = entry->total.ticks = 0;
		}
	}
	for (const struct xenprof_stat_row *row = rows; row < rows + nr_rows; row++) {
		if (!domain || domain->domid != row->domid)
			domain = xp_stat_domain_of(counts, row->domid);
		xp_stat_sum_add(&entry_of(domain, &row->cause)->total,
		                &(struct xp_stat_sum){ row->count, row->ticks, row->longest });
		if (row->cause.kind == XENPROF_STAT_COUNTER && row->count)
			counts->advanced |= 1U << row->cause.number % XENPROF_STAT_EVENTS;
	}
}

void xp_stat_counts_next_interval(struct xp_stat_counts *counts)
{
	GHashTableIter iterator;
	struct entry *entry;
	size_t kept = 0;

	for (size_t i = 0; i < counts->domains.count; i++) {
		struct xp_stat_domain *domain = counts->domains.items[i];

		if (domain->is_forgotten) {
			free_domain(domain);
			continue;
		}
		FOR_EACH_ENTRY(entry, iterator, domain)
		{
			entry->total.longest = 0;
			entry->before = entry->total;
		}
		counts->domains.items[kept++] = domain;
	}
	counts->domains.count = kept;
}

void xp_stat_for_each(const struct xp_stat_domain *domain, xp_stat_sum_fn *visit, void *context)
{
	GHashTableIter iterator;
	const struct entry *entry;

	FOR_EACH_ENTRY(entry, iterator, domain)
	{
		const struct xp_stat_sum sum = {
			.count = entry->total.count - entry->before.count,
			.ticks = entry->total.ticks - entry->before.ticks,
			.longest = entry->total.longest,
		};

		if (sum.count || sum.ticks)
			visit(context, &entry->cause, &sum);
	}
}

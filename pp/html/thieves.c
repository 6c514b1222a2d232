// SPDX-License-Identifier: GPL-3.0-or-later
// A series for each domain and thief. On a crowded host, a domain's lesser thieves share one.
#include "pp/html/thieves.h"

#include "lib/view/waits/rows.h"

#define MAX_NAMED_SLICES 200000 // of all named thieves together
#define OTHERS XP_NR_THIEF_KINDS

struct pair {
	struct xp_theft theft;
	double ns;
};

struct gatherer {
	struct xp_profile *profile;
	uint32_t nr_slices;
	struct xp_intern all, shown; // of struct xp_theft
	XP_ARRAY(struct pair) pairs; // one for each of the first
	XP_ARRAY(double) values;     // by each of the second, and by slice
};

static void add_to_total(void *context, struct xp_theft theft, uint32_t slice, double ns)
{
	struct gatherer *gatherer = context;

	(void)slice;
	if (theft.domain == gatherer->profile->host ||
	    gatherer->profile->domains[theft.domain].is_left_out)
		return;
	const uint32_t index = xp_intern(&gatherer->all, &theft) - 1;

	if (index == gatherer->pairs.count)
		XP_PUSH(&gatherer->pairs, (struct pair){ .theft = theft });
	gatherer->pairs.items[index].ns += ns;
}

static void add_to_slice(void *context, struct xp_theft theft, uint32_t slice, double ns)
{
	struct gatherer *gatherer = context;

	if (!xp_intern_find(&gatherer->all, &theft))
		return;
	const struct xp_theft others = { .domain = theft.domain, .kind = OTHERS };
	const size_t id =
		xp_intern_find(&gatherer->shown, &theft) ?: xp_intern(&gatherer->shown, &others);

	while (gatherer->values.count < (size_t)gatherer->shown.count * gatherer->nr_slices)
		XP_PUSH(&gatherer->values, 0);
	gatherer->values.items[(id - 1) * gatherer->nr_slices + slice] += ns;
}

static int compare_pairs(const void *left, const void *right)
{
	return XP_ORDER(((const struct pair *)right)->ns, ((const struct pair *)left)->ns);
}

void xp_encode_thieves(const struct xp_export *export, double unit_ns,
                       struct xp_page_columns *columns)
{
	if (!export->profile->waits.is_known)
		return;
	const struct xp_stolen *stolen = &export->profile->waits.stolen;
	const struct xp_slices slices = export->timeline->slices;
	struct gatherer gatherer = { .profile = export->profile,
		                     .nr_slices = slices.count,
		                     .all.key_size = sizeof(struct xp_theft),
		                     .shown.key_size = sizeof(struct xp_theft) };
	struct xp_page_column *domains = xp_page_column_new(columns, "thieves", "domain");
	struct xp_page_column *names = xp_page_column_new(columns, "thieves", "name");
	struct xp_page_column *values = xp_page_column_new(columns, "thieves", "values");

	xp_stolen_share(stolen, slices, add_to_total, &gatherer);
	if (gatherer.pairs.count)
		qsort(gatherer.pairs.items, gatherer.pairs.count, sizeof(struct pair),
		      compare_pairs);
	for (size_t i = 0; i < gatherer.pairs.count && i < MAX_NAMED_SLICES / gatherer.nr_slices;
	     i++)
		xp_intern(&gatherer.shown, &gatherer.pairs.items[i].theft);
	xp_stolen_share(stolen, slices, add_to_slice, &gatherer);
	for (size_t i = 0; i < gatherer.values.count / gatherer.nr_slices; i++) {
		const struct xp_theft *theft = xp_intern_key(&gatherer.shown, i + 1);

		xp_page_column_add(domains, theft->domain);
		xp_page_column_add_label(
			names, theft->kind == OTHERS ? "[others]"
						     : xp_thief_label(export->profile, theft->kind,
		                                                      theft->thief));
		xp_page_column_add_series(values, &gatherer.values.items[i * gatherer.nr_slices],
		                          gatherer.nr_slices, unit_ns);
	}
	xp_intern_clear(&gatherer.all);
	xp_intern_clear(&gatherer.shown);
	free(gatherer.pairs.items);
	free(gatherer.values.items);
}

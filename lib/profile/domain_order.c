// SPDX-License-Identifier: GPL-3.0-or-later
// A counting sort of entries' indexes by domain.
#include "lib/profile/domain_order.h"

#define LOOKAHEAD 8

struct xp_domain_order {
	const struct xp_profile *profile;
	const struct xp_entry *entries;
	size_t count, done;
	uint32_t indexes[];
};

struct xp_domain_order *xp_domain_order_new(const struct xp_profile *profile,
                                            const struct xp_entry *entries, size_t count)
{
	struct xp_domain_order *order = xp_alloc(1, sizeof(*order) + count * sizeof(uint32_t));
	XP_AUTO_FREE uint32_t *sizes = xp_alloc(profile->recording->domains.count, sizeof(*sizes));
	XP_AUTO_FREE uint32_t *next = xp_alloc(profile->recording->domains.count, sizeof(*next));
	uint32_t end = 0;

	*order = (struct xp_domain_order){ .profile = profile, .entries = entries, .count = count };
	for (size_t i = 0; i < count; i++)
		sizes[entries[i].domain]++;
	for (size_t i = 0; i < count; i++) {
		const uint32_t domain = entries[i].domain;

		if (sizes[domain]) {
			next[domain] = end;
			end += sizes[domain];
			sizes[domain] = 0;
		}
		order->indexes[next[domain]++] = i;
	}
	return order;
}

bool xp_domain_order_next(struct xp_domain_order *order, size_t *index)
{
	const uint32_t *next = order->indexes + order->done;

	if (order->done == order->count)
		return false;
	if (order->done + 2 * LOOKAHEAD < order->count) {
		const struct xp_entry *far = &order->entries[next[2 * LOOKAHEAD]];
		const struct xp_site *site =
			xp_entry_site(order->profile, &order->entries[next[LOOKAHEAD]]);

		// Either may lie in two lines of the cache.
		__builtin_prefetch(&far->amount);
		__builtin_prefetch(&far->event);
		__builtin_prefetch(&site->address_space);
		__builtin_prefetch(&site->xen_end);
	}
	*index = order->indexes[order->done++];
	return true;
}

void xp_domain_order_drop(struct xp_domain_order **order)
{
	free(XP_TAKE(*order));
}

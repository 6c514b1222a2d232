// SPDX-License-Identifier: GPL-3.0-or-later
// Whose pages an idle CPU is scrubbing, estimated from the guests that were destroyed lately.
#include "coordinator/bills/scrubbing.h"

#include <string.h>

#include "coordinator/domains/listing.h"

#define LISTING_LASTS_NS (80 * XP_NS_PER_MS)
// After such a pause, earlier guests' pages are taken to be clean.
#define PAUSE_NS (2 * XP_NS_PER_S)
// Xen also scrubs after it boots, and for guests from before the session.
#define MOST_NS_PER_PAGE 20000

bool xp_is_scrubbing(const struct xp_symtab *xen, const struct xp_unwound *unwound)
{
	struct xp_symbol symbol;

	if (unwound->sample.cause.kind != XENPROF_CAUSE_IDLE_VCPU)
		return false;
	// With no stack, the innermost function is all that there is.
	for (size_t i = 0; i < unwound->xen_depth; i++)
		if (xp_symtab_lookup(xen, unwound->xen_addresses[i], &symbol) &&
		    (strstr(symbol.name, "scrub_") ||
		     (unwound->xen_depth == 1 && strstr(symbol.name, "clear_page"))))
			return true;
	return false;
}

/** Scrubbing begins before the session hears of a guest's end, so ask Xen. */
static void find_destroyed(const struct xp_host *host, xp_clients *clients, bool has_paused)
{
	xp_listing listing = { 0 };
	XP_AUTO(xp_error) error = xp_listing_read(host, &listing);
	XP_AUTO_FREE bool *is_new = xp_alloc(clients->count + 1, sizeof(*is_new));
	bool has_new = false;

	for (size_t i = 0; !error && i < clients->count; i++) {
		const struct xp_client *client = &clients->items[i];

		is_new[i] = !client->is_destroyed &&
		            !xp_listing_find(&listing, client->domain->info.domid);
		has_new |= is_new[i];
	}
	for (size_t i = 0; has_new && i < clients->count; i++) {
		struct xp_client *client = &clients->items[i];

		client->is_destroyed |= is_new[i];
		if (is_new[i])
			client->scrub_ns = client->domain->nr_pages * MOST_NS_PER_PAGE;
		else if (has_paused)
			client->scrub_ns = 0;
	}
	free(listing.items);
}

struct xp_live_domain *xp_scrubbing_payer(struct xp_scrubbing *scrubbing,
                                          const struct xp_host *host, xp_clients *clients,
                                          uint64_t time_ns, uint64_t length_ns)
{
	const bool has_paused = time_ns > scrubbing->last_ns + PAUSE_NS;
	double left = 0;

	if (has_paused || xp_monotonic_ns() > scrubbing->listed_ns + LISTING_LASTS_NS) {
		find_destroyed(host, clients, has_paused);
		scrubbing->listed_ns = xp_monotonic_ns();
	}
	scrubbing->last_ns = XP_MAX(scrubbing->last_ns, time_ns);
	for (size_t i = 0; i < clients->count; i++)
		left += (double)clients->items[i].scrub_ns;
	left *= xp_next_fraction(&scrubbing->fraction);
	for (size_t i = 0; i < clients->count; i++) {
		struct xp_client *client = &clients->items[i];

		left -= (double)client->scrub_ns;
		if (left < 0) {
			client->scrub_ns -= XP_MIN(client->scrub_ns, length_ns);
			return client->domain;
		}
	}
	return NULL;
}

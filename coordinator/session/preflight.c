// SPDX-License-Identifier: GPL-3.0-or-later
// Checking the user's lists against the running domains, before anything on the host is changed.
#include "coordinator/session/preflight.h"

#include <poll.h>

#include "coordinator/domains/listing.h"

#define MAX_STORE_WAIT_NS (5 * XP_NS_PER_S)
#define STEP_MS 100

static struct xp_error *await_store(struct xp_store *store, struct xp_signals *signals)
{
	const uint64_t deadline = xp_monotonic_ns() + MAX_STORE_WAIT_NS;

	if (xp_store_sync(store))
		return NULL;
	xp_say("waiting for xenstored, which does not answer");
	while (xp_store_is_late(store) && xp_monotonic_ns() < deadline) {
		poll(&(struct pollfd){ .fd = signals->fd, .events = POLLIN }, 1, STEP_MS);
		xp_signals_read(signals);
		XP_TRY(xp_signals_interruption(signals));
	}
	return NULL;
}

static struct xp_error *parse_lists(const struct xp_host *host, const struct xp_options *options,
                                    struct xp_lists **out)
{
	xp_listing listing = { 0 };
	struct xp_error *error = xp_listing_read(host, &listing);
	XP_AUTO_FREE struct xp_domain_info *running = xp_alloc(listing.count, sizeof(*running));

	for (size_t i = 0; i < listing.count; i++) {
		running[i].domid = listing.items[i].domain;
		running[i].name = xp_host_domain_name(host, listing.items[i].domain);
		xp_host_domain_uuid(host, listing.items[i].handle, running[i].uuid);
	}
	error = error ?: xp_lists_parse(options, running, listing.count, out);
	for (size_t i = 0; i < listing.count; i++)
		free((char *)running[i].name);
	free(listing.items);
	return error;
}

struct xp_error *xp_preflight(const struct xp_host *host, const struct xp_options *options,
                              struct xp_signals *signals, struct xp_lists **out)
{
	XP_TRY(await_store(host->xenstore, signals));
	// Nothing needs draining yet, and xenstored is slow while it clears a domain away.
	xp_store_set_patience(host->xenstore, MAX_STORE_WAIT_NS);
	XP_AUTO(xp_error) error = parse_lists(host, options, out);

	// A host can be profiled without xenstored, but its domains then have no names to go by.
	if (xp_store_has_refused(host->xenstore) &&
	    (options->active || options->passive || options->private || options->images))
		return xp_error_remedy(
			xp_error_new(XP_ERR_BUSY,
		                     "cannot find the listed domains: xenstored does not answer"),
			"if it is stopped, continue it with `kill -CONT`; or record with no lists");
	return XP_TAKE(error);
}

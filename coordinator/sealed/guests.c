// SPDX-License-Identifier: GPL-3.0-or-later
// A session's guests that may be looked into: which is looked at when, and what waits for that.
#include "coordinator/sealed/guests.h"

#include <glib.h>
#include <poll.h>

#include "coordinator/domains/listing.h"
#include "coordinator/domains/notes.h"
#include "coordinator/naming/held_samples.h"
#include "coordinator/sealed/look.h"

#define MIN_LOOKS_AT_ONCE 2
#define MAX_LOOKS_AT_ONCE 4
#define MAX_URGENT_LOOKS 16            // while too much is held. Each takes some 20 MB of dom0
#define MAX_LOOK_SECONDS 60            // by the clock, as a worker that sleeps uses no CPU time
#define SLOW_LOOK_NS (3 * XP_NS_PER_S) // after this a look no longer keeps others waiting
#define BUSY_PERCENT 10                // of one CPU
#define MIN_BUSY_WINDOW_NS (20 * XP_NS_PER_MS)
#define MAX_WAIT_FOR_BUSY_NS (5 * XP_NS_PER_S)
#define MAX_WAIT_FOR_ALL_NS (10 * XP_NS_PER_S)
#define KEXEC_NS (2 * XP_NS_PER_S)
#define LAST_SAMPLES_NS (3 * XP_NS_PER_S) // after a guest's end, they have all been drained

struct guest {
	struct xp_sealed_guest base;
	bool is_busy; // as the session began
	bool saw_agent;
	bool is_inactive;    // it has not run since its last look, as of this tick
	uint64_t running_ns; // at its last look
	uint64_t ended_ns;
};

struct xp_guests {
	struct xp_look_context context;
	XP_ARRAY(struct guest *) all;
	GHashTable *by_domain;
	unsigned int looks_at_once;
	bool is_saturated; // no more urgent looks can begin, until the next update

	xp_listing first_listing;
	uint64_t listed_ns;
	uint64_t first_update_ns; // or 0
};

struct xp_guests *xp_guests_new(const struct xp_host *host)
{
	struct xp_guests *guests = xp_alloc(1, sizeof(*guests));

	*guests = (struct xp_guests){
		.context = { .host = host, .readers = xp_readers_new() },
		.by_domain = g_hash_table_new_full(NULL, NULL, NULL, free),
		.looks_at_once =
			CLAMP(g_get_num_processors(), MIN_LOOKS_AT_ONCE, MAX_LOOKS_AT_ONCE),
		.listed_ns = xp_monotonic_ns(),
	};
	// The first refresh of the domains would fail too, and say why.
	XP_AUTO(xp_error) unlisted = xp_listing_read(host, &guests->first_listing);

	return guests;
}

void xp_guests_connect(struct xp_guests *guests, struct xp_source *source,
                       struct xp_domains *domains, struct xp_router *router, struct xp_pool *pool)
{
	guests->context.source = source;
	guests->context.domains = domains;
	guests->context.router = router;
	guests->context.pool = pool;
}

void xp_guests_drop(struct xp_guests **pointer)
{
	struct xp_guests *guests = XP_TAKE(*pointer);

	if (!guests)
		return;
	xp_readers_drop(&guests->context.readers);
	g_hash_table_unref(guests->by_domain);
	free(guests->first_listing.items);
	free(guests->all.items);
	free(guests);
}

static enum xp_pool_phase phase(const struct xp_guests *guests)
{
	return xp_pool_phase(guests->context.pool);
}

/** NULL for a domain that is not looked into. */
static struct guest *find(const struct xp_guests *guests, const struct xp_live_domain *domain)
{
	return g_hash_table_lookup(guests->by_domain, domain);
}

static void need_names(struct xp_guests *guests, struct guest *guest)
{
	struct xp_live_domain *domain = guest->base.domain;
	// So that a missing file is found out now, though the domain may have no kernel yet.
	struct xp_error *error =
		domain->image ? xp_pool_prepare(guests->context.pool, domain->image) : NULL;

	if (error)
		xp_pool_reject_image(guests->context.pool, domain, error);
	guest->base.needs_names = true;
	guest->base.tries = guest->base.kernel_sightings = 0;
}

void xp_guests_domain_started(struct xp_guests *guests, struct xp_live_domain *domain)
{
	if (!domain->info.domid || xp_mode_is_counted_only(domain->info.mode) ||
	    phase(guests) == XP_POOL_STOPPED)
		return;
	struct guest *guest = xp_alloc(1, sizeof(*guest));

	guest->base = (struct xp_sealed_guest){ .context = &guests->context, .domain = domain };
	XP_PUSH(&guests->all, guest);
	g_hash_table_insert(guests->by_domain, domain, guest);
	if (domain->info.mode == XP_DOMAIN_PASSIVE)
		need_names(guests, guest);
	// After a kexec the old kernel still runs for a moment.
	xp_look_want(&guest->base, domain->predecessor ? KEXEC_NS : 0);
}

void xp_guests_name(struct xp_guests *guests, struct xp_live_domain *domain)
{
	struct guest *guest = find(guests, domain);

	if (!guest || guest->base.needs_names || !xp_domain_is_alive(domain) ||
	    phase(guests) == XP_POOL_STOPPED)
		return;
	need_names(guests, guest);
	// Samples that its agent has left are about to be passed on, and cannot be held.
	xp_look_begin(&guest->base);
	xp_look_release(&guest->base);
}

static unsigned int count_looks(const struct xp_guests *guests)
{
	const uint64_t now = xp_monotonic_ns();
	unsigned int looks = 0;

	for (size_t i = 0; i < guests->all.count; i++) {
		const uint64_t began_ns = guests->all.items[i]->base.began_ns;

		looks += began_ns && now - began_ns < SLOW_LOOK_NS;
	}
	return looks;
}

bool xp_guests_stop_holding(struct xp_guests *guests)
{
	struct xp_sealed_guest *guest = &guests->all.items[0]->base;

	if (guests->is_saturated)
		return false;
	for (size_t i = 1; i < guests->all.count; i++)
		if (xp_held_size(guests->all.items[i]->base.domain->held) >
		    xp_held_size(guest->domain->held))
			guest = &guests->all.items[i]->base;
	if (guest->is_wanted && xp_monotonic_ns() >= guest->due_ns) {
		guests->is_saturated = count_looks(guests) >= MAX_URGENT_LOOKS;
		if (guests->is_saturated)
			return false;
		xp_look_begin(guest);
	}
	xp_look_release(guest);
	return true;
}

void xp_guests_domain_ended(struct xp_guests *guests, struct xp_live_domain *domain)
{
	struct guest *guest = find(guests, domain);

	if (!guest)
		return;
	guest->ended_ns = xp_monotonic_ns();
	guest->base.is_wanted = false;
	if (guest->base.reader)
		xp_reader_revoke(guest->base.reader);
	// A look that is under way may have read enough.
	if (guest->base.began_ns)
		return;
	if (xp_held_size(domain->held) && !guest->base.tries) {
		xp_domains_set_look(guests->context.domains, domain, XP_LOOK_FAILED);
		xp_domains_note(guests->context.domains, domain, "unnamed: " XP_ENDED_EARLY);
	}
	xp_look_release(&guest->base);
}

void xp_guests_domain_expired(struct xp_guests *guests, const struct xp_live_domain *domain)
{
	struct guest *guest = find(guests, domain);

	if (!guest)
		return;
	xp_look_cancel(&guest->base);
	xp_router_release(guests->context.router, guest->base.domain);
	for (size_t i = 0; i < guests->all.count; i++)
		if (guests->all.items[i] == guest)
			guests->all.items[i] = guests->all.items[--guests->all.count];
	g_hash_table_remove(guests->by_domain, domain);
}

static void find_busy(struct xp_guests *guests)
{
	const uint64_t passed_ns = xp_monotonic_ns() - guests->listed_ns;
	xp_listing listing = { 0 };

	if (guests->all.count && passed_ns < MIN_BUSY_WINDOW_NS)
		ppoll(NULL, 0, &(struct timespec){ .tv_nsec = MIN_BUSY_WINDOW_NS - passed_ns },
		      NULL);
	XP_AUTO(xp_error) unlisted = xp_listing_read(guests->context.host, &listing);

	guests->first_update_ns = xp_monotonic_ns();
	for (size_t i = 0; i < guests->all.count; i++) {
		struct guest *guest = guests->all.items[i];
		const uint16_t domid = guest->base.domain->info.domid;
		const xc_domaininfo_t *before = xp_listing_find(&guests->first_listing, domid);
		const xc_domaininfo_t *after = xp_listing_find(&listing, domid);

		guest->is_busy =
			before && after &&
			(after->cpu_time - before->cpu_time) * 100 >
				(guests->first_update_ns - guests->listed_ns) * BUSY_PERCENT;
	}
	free(listing.items);
}

static bool awaits_first_look(const struct guest *guest)
{
	return !guest->base.tries && !guest->is_inactive &&
	       (guest->base.is_wanted || guest->base.began_ns);
}

static bool delays_sampling(const struct xp_guests *guests, const struct guest *guest)
{
	if (!guest->base.needs_names || !awaits_first_look(guest))
		return false;
	return guest->base.domain->image ||
	       (guest->is_busy &&
	        xp_monotonic_ns() - guests->first_update_ns < MAX_WAIT_FOR_BUSY_NS);
}

/** 0 for a guest that is not to be looked at now. */
static uint64_t urgency(const struct xp_guests *guests, const struct guest *guest, uint64_t now)
{
	const struct xp_sealed_guest *look = &guest->base;

	if (!look->is_wanted || look->due_ns > now || guest->is_inactive)
		return 0;
	if (phase(guests) == XP_POOL_PREPARING)
		return delays_sampling(guests, guest);
	return 1 + look->needs_names + guest->is_busy + xp_held_size(look->domain->held);
}

/** A look would find nothing new, or nothing that any sample needs yet. */
static bool is_inactive(const struct xp_guests *guests, struct guest *guest)
{
	const struct xp_live_domain *domain = guest->base.domain;
	xc_domaininfo_t info;

	if (!xp_listing_read_one(guests->context.host, domain->info.domid, &info))
		return false;
	const bool has_run = info.cpu_time != guest->running_ns;

	if (!xp_held_size(domain->held) &&
	    (guest->base.tries ? !has_run : info.flags & XEN_DOMINF_paused && !domain->image))
		return true;
	guest->running_ns = info.cpu_time;
	return false;
}

/** The most urgent guest, or NULL if there is none or enough looks are under way. */
static struct guest *choose(const struct xp_guests *guests)
{
	const uint64_t now = xp_monotonic_ns();
	struct guest *chosen = NULL;
	uint64_t most = 0;

	for (size_t i = 0; i < guests->all.count; i++) {
		struct guest *guest = guests->all.items[i];
		const uint64_t its = urgency(guests, guest, now);

		if (its > most) {
			most = its;
			chosen = guest;
		}
	}
	return count_looks(guests) < guests->looks_at_once ? chosen : NULL;
}

static void end_if_overdue(struct xp_sealed_guest *guest)
{
	if (!guest->began_ns ||
	    xp_monotonic_ns() - guest->began_ns < MAX_LOOK_SECONDS * XP_NS_PER_S)
		return;
	XP_AUTO(xp_error)
	why = xp_error_new(XP_ERR_LIMIT, "its look took over %d s", MAX_LOOK_SECONDS);

	// The first time, it may be the session that was stopped.
	xp_peer_close(guest->peer, guest->restarts ? why : NULL);
}

void xp_guests_update(struct xp_guests *guests)
{
	if (!guests->first_update_ns)
		find_busy(guests);
	guests->is_saturated = false;
	// There are no ticks before sampling, or after it.
	if (!guests->context.has_changed && phase(guests) == XP_POOL_SAMPLING)
		return;
	for (size_t i = 0; i < guests->all.count; i++)
		end_if_overdue(&guests->all.items[i]->base);
	for (struct guest *guest; (guest = choose(guests));) {
		guest->is_inactive = is_inactive(guests, guest);
		if (!guest->is_inactive)
			xp_look_begin(&guest->base);
	}
	guests->context.has_changed = phase(guests) == XP_POOL_PREPARING;
}

static void stop_worker(struct guest *guest)
{
	if (!guest->base.peer || guest->base.is_dismissed)
		return;
	guest->base.is_dismissed = true;
	xp_peer_stop(guest->base.peer, 0, 0);
}

void xp_guests_tick(struct xp_guests *guests)
{
	const uint64_t now = xp_monotonic_ns();

	for (size_t i = 0; i < guests->all.count; i++) {
		struct guest *guest = guests->all.items[i];
		const struct xp_live_domain *domain = guest->base.domain;

		// With an agent running, its kernel has booted.
		if (domain->had_agent && !guest->saw_agent)
			guest->base.due_ns = 0;
		guest->saw_agent = domain->had_agent;
		guest->is_inactive = false;
		if (guest->ended_ns && now - guest->ended_ns > LAST_SAMPLES_NS &&
		    !guest->base.began_ns)
			stop_worker(guest);
	}
	guests->context.has_changed = true;
	xp_readers_reap(guests->context.readers);
	xp_guests_update(guests);
}

static bool is_awaited(const struct xp_guests *guests, const struct guest *guest)
{
	if (phase(guests) == XP_POOL_PREPARING)
		return delays_sampling(guests, guest);
	if (phase(guests) == XP_POOL_STOPPED)
		return guest->base.peer;
	return guest->base.began_ns || (guest->base.is_wanted && !guest->is_inactive);
}

const struct xp_live_domain *xp_guests_awaited(const struct xp_guests *guests)
{
	for (size_t i = 0; i < guests->all.count; i++)
		if (is_awaited(guests, guests->all.items[i]))
			return guests->all.items[i]->base.domain;
	return NULL;
}

bool xp_guests_are_starting(const struct xp_guests *guests)
{
	if (xp_monotonic_ns() - guests->first_update_ns > MAX_WAIT_FOR_ALL_NS)
		return false;
	for (size_t i = 0; i < guests->all.count; i++) {
		const struct guest *guest = guests->all.items[i];

		if (awaits_first_look(guest) &&
		    xp_listing_find(&guests->first_listing, guest->base.domain->info.domid) &&
		    !guest->base.domain->predecessor)
			return true;
	}
	return false;
}

bool xp_guests_have_workers(const struct xp_guests *guests)
{
	return guests->context.nr_workers;
}

void xp_guests_continue(const struct xp_guests *guests)
{
	xp_readers_continue(guests->context.readers);
}

void xp_guests_finish(struct xp_guests *guests)
{
	guests->context.is_last = true;
	for (size_t i = 0; i < guests->all.count; i++) {
		struct xp_sealed_guest *guest = &guests->all.items[i]->base;
		const struct xp_live_domain *domain = guest->domain;

		guests->all.items[i]->is_inactive = false;
		// An active domain's fingerprint is for an image that is given to `report`.
		if (xp_held_size(domain->held) || (!guest->needs_names && !guest->tries))
			guest->due_ns = 0;
		else if (!domain->fields)
			xp_look_cancel(guest);
	}
	xp_guests_update(guests);
}

void xp_guests_stop(struct xp_guests *guests)
{
	for (size_t i = 0; i < guests->all.count; i++) {
		struct guest *guest = guests->all.items[i];

		guest->base.is_wanted = false;
		xp_router_release(guests->context.router, guest->base.domain);
		stop_worker(guest);
	}
}

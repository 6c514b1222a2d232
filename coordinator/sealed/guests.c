// SPDX-License-Identifier: GPL-3.0-or-later
// Finding which kernel each guest runs, and the file that is its image.
#include "coordinator/sealed/guests.h"

#include <glib.h>
#include <json-c/json.h>

#include "coordinator/domains/notes.h"
#include "lib/guest/fingerprint.h"
#include "lib/util/words.h"

// A guest in its boot loader shows no build-id yet. The pauses double up to this many seconds.
#define MAX_RETRY_SHIFT 4
#define KEXEC_NS (2 * XP_NS_PER_S)
#define TRIES_FOR_BUILD_ID 12
// Nothing is drained while a guest's memory is searched.
#define SEARCH_NS_PER_TICK (50 * XP_NS_PER_MS)
#define PAUSE_PER_FRUITLESS_SEARCH 200 // times its length, once the guest has had time to boot
#define NO_IMAGE                                                                                   \
	XP_NOTE_NO_IMAGE ": give one with --passive-images=DOMAIN=FILE, here or to `report`"

/** The search for one domain's kernel. */
struct search {
	struct xp_live_domain *domain;
	bool is_wanted, is_deferred, has_found;
	bool needs_names; // from the image. An active domain does only when its agent fails it
	bool saw_agent;
	char *booted; // the image that the toolstack booted it from, or NULL
	uint32_t tries;
	uint64_t next_try_ns;
};

struct xp_kernels {
	const struct xp_host *host;
	struct xp_domains *domains;
	struct xp_router *router;
	struct xp_pool *pool;

	GHashTable *searches; // by domain
	GQueue deferred;      // of searches
	uint64_t searched_ns; // in this tick
	size_t next;          // the domain to try first, so that none waits for ever
};

char *xp_boot_kernel(const struct xp_host *host, uint32_t domid, const xen_domain_handle_t handle)
{
	XP_AUTO_FREE char *uuid = xp_uuid_text(handle);
	XP_AUTO_FREE char *path =
		xp_format("/var/lib/xen/userdata-d.%u.%s.libxl-json", domid, uuid);
	json_object *config = json_object_from_file(path), *kernel;
	char *found = config && !json_pointer_get(config, "/b_info/kernel", &kernel)
	                      ? xp_format("%s", json_object_get_string(kernel))
	                      : NULL;

	json_object_put(config);
	return found ?: xp_host_read(host, "/vm/%s/image/kernel", uuid);
}

static struct search *search_for(struct xp_kernels *kernels, struct xp_live_domain *domain)
{
	struct search *search = g_hash_table_lookup(kernels->searches, domain);

	if (!search) {
		search = xp_alloc(1, sizeof(*search));
		search->domain = domain;
		g_hash_table_insert(kernels->searches, domain, search);
	}
	return search;
}

static void free_search(void *search)
{
	free(((struct search *)search)->booted);
	free(search);
}

static void find_booted(const struct xp_kernels *kernels, struct search *search)
{
	const struct xp_domain_info *info = &search->domain->info;

	search->booted = search->booted ?: xp_boot_kernel(kernels->host, info->domid, info->uuid);
}

static void bind(struct xp_kernels *kernels, const struct search *search)
{
	struct xp_live_domain *domain = search->domain;
	const char *image = domain->image ?: search->booted;
	struct xp_error *error = image ? xp_pool_bind(kernels->pool, domain, image) : NULL;

	if (error)
		xp_pool_reject_image(kernels->pool, domain, error);
	else if (domain->info.mode == XP_DOMAIN_PASSIVE)
		xp_domains_note(kernels->domains, domain, "%s", image ? "" : NO_IMAGE);
}

static void look(struct xp_kernels *kernels, struct search *search)
{
	struct xp_live_domain *domain = search->domain;
	const uint64_t began_ns = xp_monotonic_ns();
	struct xp_fingerprint kernel;
	XP_AUTO(xp_error)
	error = xp_fingerprint_domain(kernels->host, domain->info.domid, domain->hvm, &kernel);
	const uint32_t tries = search->tries++;
	const uint64_t took_ns = xp_monotonic_ns() - began_ns;

	kernels->searched_ns += took_ns;
	// Every second at first, since most guests boot within that many.
	search->next_try_ns =
		xp_monotonic_ns() + (XP_NS_PER_S << XP_MIN(tries / 4, MAX_RETRY_SHIFT)) / 2;
	if (tries / 4 > MAX_RETRY_SHIFT)
		search->next_try_ns += PAUSE_PER_FRUITLESS_SEARCH * took_ns;
	if (error && error->code == XP_ERR_NOT_FOUND)
		return;
	if (error) {
		search->is_wanted = false;
		if (search->needs_names)
			xp_pool_reject_image(kernels->pool, domain, XP_TAKE(error));
		return;
	}
	// What has no build-id may be a boot loader, and what has no entry point is still booting.
	search->is_wanted =
		(!kernel.notes[0].size || !kernel.syscall_entry) && tries < TRIES_FOR_BUILD_ID;
	search->has_found = true;
	xp_domains_set_kernel(kernels->domains, domain, &kernel);
	// Now, since the toolstack's records go with the domain.
	find_booted(kernels, search);
	if (search->needs_names)
		bind(kernels, search);
}

/** A look takes tens of milliseconds, so sampling starts first, and the samples wait for it. */
static void defer(struct xp_kernels *kernels, struct search *search)
{
	search->is_deferred = true;
	if (search->needs_names)
		find_booted(kernels, search);
	if (!search->booted) {
		g_queue_push_tail(&kernels->deferred, search);
		return;
	}
	xp_router_hold(kernels->router, search->domain);
	g_queue_push_head(&kernels->deferred, search);
}

static void end_deferral(struct xp_kernels *kernels, struct search *search)
{
	if (!search->is_deferred)
		return;
	search->is_deferred = false;
	g_queue_remove(&kernels->deferred, search);
	if (xp_domain_is_alive(search->domain))
		look(kernels, search);
	xp_router_release(kernels->router, search->domain);
}

static void begin_search(struct xp_kernels *kernels, struct search *search)
{
	const bool is_preparing = xp_pool_phase(kernels->pool) == XP_POOL_PREPARING;

	search->is_wanted = true;
	// After a kexec the old kernel still runs for a moment.
	if (search->domain->predecessor)
		search->next_try_ns = xp_monotonic_ns() + KEXEC_NS;
	else if (is_preparing && !search->domain->image)
		defer(kernels, search);
	else if (is_preparing || kernels->searched_ns <= SEARCH_NS_PER_TICK)
		look(kernels, search);
}

struct xp_kernels *xp_kernels_new(const struct xp_host *host, struct xp_domains *domains,
                                  struct xp_router *router, struct xp_pool *pool)
{
	struct xp_kernels *kernels = xp_alloc(1, sizeof(*kernels));

	*kernels = (struct xp_kernels){
		.host = host,
		.domains = domains,
		.router = router,
		.pool = pool,
		.searches = g_hash_table_new_full(NULL, NULL, NULL, free_search),
	};
	return kernels;
}

void xp_kernels_drop(struct xp_kernels **kernels)
{
	if (!*kernels)
		return;
	// Only a session that never sampled has any left, and so no sample is held.
	for (struct search *search; (search = g_queue_pop_head(&(*kernels)->deferred));)
		xp_router_release((*kernels)->router, search->domain);
	g_hash_table_unref((*kernels)->searches);
	free(XP_TAKE(*kernels));
}

void xp_kernels_name(struct xp_kernels *kernels, struct xp_live_domain *domain)
{
	struct search *search = search_for(kernels, domain);

	if (xp_pool_phase(kernels->pool) == XP_POOL_STOPPED)
		return;
	end_deferral(kernels, search);
	if (search->needs_names)
		return;
	search->needs_names = true;
	// So that a missing file is found out now, though the domain may have no kernel yet.
	struct xp_error *error =
		domain->image ? xp_pool_prepare(kernels->pool, domain->image) : NULL;

	if (error)
		xp_pool_reject_image(kernels->pool, domain, error);
	else if (search->has_found)
		bind(kernels, search);
	else if (!search->is_wanted && xp_domain_is_alive(domain))
		begin_search(kernels, search);
}

void xp_kernels_domain_started(struct xp_kernels *kernels, struct xp_live_domain *domain)
{
	if (domain->info.mode == XP_DOMAIN_PASSIVE)
		xp_kernels_name(kernels, domain);
	else if (domain->info.mode == XP_DOMAIN_ACTIVE && domain->info.domid)
		begin_search(kernels, search_for(kernels, domain));
}

void xp_kernels_domain_ended(struct xp_kernels *kernels, struct xp_live_domain *domain)
{
	end_deferral(kernels, search_for(kernels, domain));
}

void xp_kernels_domain_expired(struct xp_kernels *kernels, const struct xp_live_domain *domain)
{
	g_hash_table_remove(kernels->searches, domain);
}

bool xp_kernels_have_deferred(const struct xp_kernels *kernels)
{
	return kernels->deferred.length;
}

void xp_kernels_look_at_deferred(struct xp_kernels *kernels)
{
	if (xp_kernels_have_deferred(kernels))
		end_deferral(kernels, g_queue_peek_head(&kernels->deferred));
}

static bool is_due(struct search *search)
{
	// With an agent running, its kernel has booted.
	if (search->domain->had_agent && !search->saw_agent)
		search->next_try_ns = 0;
	search->saw_agent = search->domain->had_agent;
	return search->is_wanted && !search->is_deferred &&
	       xp_monotonic_ns() >= search->next_try_ns;
}

void xp_kernels_tick(struct xp_kernels *kernels)
{
	const xp_domain_array *living = xp_domains_living(kernels->domains);

	kernels->searched_ns = 0;
	for (size_t left = living->count; left-- && kernels->searched_ns <= SEARCH_NS_PER_TICK;) {
		struct search *search =
			search_for(kernels, living->items[kernels->next++ % living->count]);

		if (is_due(search))
			look(kernels, search);
	}
}

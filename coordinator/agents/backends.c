// SPDX-License-Identifier: GPL-3.0-or-later
// Whether one domain really runs a device for another, by the toolstack's own records, which no
// guest can write.
#include "coordinator/agents/backends.h"

#include <glib.h>

#include "coordinator/xen/host.h"

// A device may be attached later.
#define REFUSAL_LASTS_NS (10 * XP_NS_PER_S)
// A look-up is several round trips to xenstored, and a guest can name any number of others.
#define PAUSE_AFTER_REFUSAL_NS (100 * XP_NS_PER_MS)

/** Whether a device in @directory, which holds KIND/ID/backend, has its backend in @server. */
static bool lists_backend_in(const struct xp_host *host, const char *directory, uint32_t server)
{
	XP_AUTO_FREE char *prefix = xp_format("/local/domain/%u/", server);
	unsigned int nr_kinds, count;
	XP_AUTO_FREE char **kinds = xp_store_list(host->xenstore, directory, &nr_kinds);

	for (unsigned int k = 0; k < nr_kinds; k++) {
		XP_AUTO_FREE char *path = xp_format("%s/%s", directory, kinds[k]);
		XP_AUTO_FREE char **devices = xp_store_list(host->xenstore, path, &count);

		for (unsigned int i = 0; i < count; i++) {
			XP_AUTO_FREE char *backend =
				xp_host_read(host, "%s/%s/backend", path, devices[i]);

			if (backend && g_str_has_prefix(backend, prefix))
				return true;
		}
	}
	return false;
}

static bool has_backend_in(const struct xp_host *host, uint32_t client, uint32_t server)
{
	// Where libxl and xapi keep their copies of what a guest can change in its own device/.
	static const char *const toolstacks[] = { "/libxl", "/xenops/domain" };

	for (size_t i = 0; i < XP_COUNT(toolstacks); i++) {
		XP_AUTO_FREE char *directory = xp_format("%s/%u/device", toolstacks[i], client);

		if (lists_backend_in(host, directory, server))
			return true;
	}
	return false;
}

bool xp_backends_serves(struct xp_backends *backends, const struct xp_host *host,
                        const struct xp_domain_info *server, const struct xp_domain_info *client)
{
	const uint32_t pair[] = { server->id, client->id };

	if (!server->domid || server->owner == client->id)
		return true;
	backends->pairs.key_size = sizeof(pair);
	const uint32_t id = xp_intern(&backends->pairs, pair);

	if (id > backends->verdicts.count)
		XP_PUSH(&backends->verdicts, (struct xp_verdict){ 0 });
	struct xp_verdict *verdict = &backends->verdicts.items[id - 1];

	if (verdict->serves ||
	    xp_monotonic_ns() < XP_MAX(verdict->expires_ns, backends->next_lookup_ns))
		return verdict->serves;
	*verdict = (struct xp_verdict){
		has_backend_in(host, client->domid, server->domid),
		xp_monotonic_ns() + REFUSAL_LASTS_NS,
	};
	if (xp_store_is_late(host->xenstore))
		verdict->expires_ns = 0;
	if (!verdict->serves)
		backends->next_lookup_ns = xp_monotonic_ns() + PAUSE_AFTER_REFUSAL_NS;
	return verdict->serves;
}

void xp_backends_clear(struct xp_backends *backends)
{
	xp_intern_clear(&backends->pairs);
	free(backends->verdicts.items);
}

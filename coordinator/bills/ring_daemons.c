// SPDX-License-Identifier: GPL-3.0-or-later
// Whom xenstored and xenconsoled work for, estimated from how far they read in each guest's ring.
#include "coordinator/bills/ring_daemons.h"

#include <glib.h>
#include <math.h>
#include <string.h>
#include <xen/io/console.h>
#include <xen/io/xs_wire.h>

#include "lib/protocol/services.h"

// The answers for one drain come together, and share a reading.
#define SHARES_LAST_NS (80 * XP_NS_PER_MS)
#define SEARCH_AGAIN_NS (10 * XP_NS_PER_S)

static const struct {
	uint16_t serves;
	uint16_t grant, offset; // of the index, which is all that is copied
	double most_reads;      // that a byte of the ring makes the daemon call
} rings[XP_NR_RING_KINDS] = {
	[XP_RING_STORE] = { .serves = XENPROF_SERVES_STORE,
	                    .grant = GNTTAB_RESERVED_XENSTORE,
	                    .offset = offsetof(struct xenstore_domain_interface, req_cons),
	                    .most_reads = 4.0 / sizeof(struct xsd_sockmsg) },
	[XP_RING_CONSOLE] = { .serves = XENPROF_SERVES_CONSOLE,
	                      .grant = GNTTAB_RESERVED_CONSOLE,
	                      .offset = offsetof(struct xencons_interface, out_cons),
	                      .most_reads = 2 },
};

static char *read_proc(const char *pid, const char *name)
{
	XP_AUTO_FREE char *path = xp_format("/proc/%s/%s", pid, name);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

static bool count_reads(uint32_t pid, struct xp_reads *out)
{
	XP_AUTO_FREE char *number = xp_format("%u", pid);
	g_autofree char *text = read_proc(number, "io");
	const char *bytes = text ? strstr(text, "rchar:") : NULL;
	const char *calls = text ? strstr(text, "syscr:") : NULL;

	if (!bytes || !calls)
		return false;
	out->bytes = strtoull(bytes + strlen("rchar:"), NULL, 10);
	out->calls = strtoull(calls + strlen("syscr:"), NULL, 10);
	return true;
}

void xp_ring_daemon_find(struct xp_ring_daemon *daemon)
{
	g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);

	daemon->pid = 0;
	daemon->searched_ns = xp_monotonic_ns();
	for (const char *pid; processes && !daemon->pid && (pid = g_dir_read_name(processes));) {
		g_autofree char *name = g_ascii_isdigit(*pid) ? read_proc(pid, "comm") : NULL;

		if (name && xp_service_named(g_strchomp(name)) == rings[daemon->kind].serves &&
		    count_reads(strtoul(pid, NULL, 10), &daemon->reads))
			daemon->pid = strtoul(pid, NULL, 10);
	}
}

/** How far the daemon has read since the last call. The guest grants that page to dom0. */
static uint32_t advance(const struct xp_host *host, enum xp_ring_kind kind,
                        struct xp_client *client)
{
	const struct xp_domain_info *info = &client->domain->info;
	uint32_t index = 0;
	xengnttab_grant_copy_segment_t copy = {
		.source.foreign = { .ref = rings[kind].grant,
		                    .offset = rings[kind].offset,
		                    .domid = info->domid },
		.dest.virt = &index,
		.len = sizeof(index),
		.flags = GNTCOPY_source_gref,
	};

	if (!host->grants || info->end_ns || xp_mode_is_counted_only(info->mode) ||
	    xengnttab_grant_copy(host->grants, 1, &copy) || copy.status != GNTST_okay)
		return 0;
	const int32_t bytes = (int32_t)(index - client->consumed[kind]);

	client->consumed[kind] = index;
	// A guest that reconnects starts its ring again.
	return XP_MAX(bytes, 0);
}

void xp_ring_client_begin(const struct xp_host *host, struct xp_client *client)
{
	for (enum xp_ring_kind kind = 0; kind < XP_NR_RING_KINDS; kind++)
		advance(host, kind, client);
}

double xp_ring_share(enum xp_ring_kind kind, uint64_t bytes, uint64_t all_bytes,
                     struct xp_reads reads)
{
	// A notification is read as a port. The rest is from dom0's own programs, by a socket.
	const double local_bytes =
		fmax((double)reads.bytes - (double)reads.calls * sizeof(evtchn_port_t), 0);

	if (!bytes)
		return 0;
	// The second keeps a quiet guest from paying for a ring that is not read, or that lies.
	return fmin((double)bytes / ((double)all_bytes + local_bytes),
	            (double)bytes * rings[kind].most_reads / fmax((double)reads.calls, 1));
}

static void update_shares(struct xp_ring_daemon *daemon, const struct xp_host *host,
                          xp_clients *clients)
{
	const enum xp_ring_kind kind = daemon->kind;
	XP_AUTO_FREE uint32_t *bytes = xp_alloc(clients->count + 1, sizeof(*bytes));
	const struct xp_reads before = daemon->reads;
	const bool is_counted = daemon->pid && count_reads(daemon->pid, &daemon->reads);
	const struct xp_reads reads = { .calls = daemon->reads.calls - before.calls,
		                        .bytes = daemon->reads.bytes - before.bytes };
	uint64_t all_bytes = 0;

	for (size_t i = 0; i < clients->count; i++)
		all_bytes += bytes[i] = advance(host, kind, &clients->items[i]);
	for (size_t i = 0; i < clients->count; i++)
		clients->items[i].share[kind] =
			is_counted ? xp_ring_share(kind, bytes[i], all_bytes, reads) : 0;
	daemon->shares_ns = xp_monotonic_ns();
	// It has been restarted.
	if (!is_counted &&
	    (daemon->pid || daemon->shares_ns > daemon->searched_ns + SEARCH_AGAIN_NS))
		xp_ring_daemon_find(daemon);
}

struct xp_live_domain *xp_ring_daemon_payer(struct xp_ring_daemon *daemon,
                                            const struct xp_host *host, xp_clients *clients)
{
	double left = xp_next_fraction(&daemon->fraction);

	if (xp_monotonic_ns() > daemon->shares_ns + SHARES_LAST_NS)
		update_shares(daemon, host, clients);
	for (size_t i = 0; i < clients->count; i++) {
		left -= clients->items[i].share[daemon->kind];
		if (left < 0)
			return clients->items[i].domain;
	}
	return NULL;
}

// SPDX-License-Identifier: GPL-3.0-or-later
// A guest can map the pages that it is granted, and then dom0 cannot free them while it lives. So
// it gets the same pages however often it connects, and xen-gntalloc's limit bounds the sum.
#include "coordinator/peers/channel_pages.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "coordinator/domains/listing.h"
#include "lib/protocol/grants.h"

#define LIMIT_PATH "/sys/module/xen_gntalloc/parameters/limit"
// For other programs, and for what guests hold on to from earlier sessions.
#define SPARE_PAGES 8192

/** They last as the process does, like the descriptor that holds them. */
static xengntshr_handle *sharer;
static XP_ARRAY(struct loan {
	uint32_t domid;
	bool is_in_use;
	struct xenprof_channel *header;
}) loans;
static unsigned long lent_pages;

/** Later guests get smaller rings, as dom0 has 32,768 grant references by default. */
static uint32_t next_ring_pages(void)
{
	return lent_pages < 8192 ? XENPROF_MAX_STREAM_PAGES : lent_pages < 14336 ? 64 : 16;
}

/** Its default would do for three guests. */
static void raise_limit(unsigned long pages)
{
	XP_AUTO_CLOSE int fd = open(LIMIT_PATH, O_RDWR | O_CLOEXEC);
	char limit[32] = "";

	if (pread(fd, limit, sizeof(limit) - 1, 0) > 0 && strtoul(limit, NULL, 10) < pages)
		dprintf(fd, "%lu", pages);
}

static void reclaim_from_ended(const struct xp_host *host)
{
	for (size_t i = loans.count; i--;) {
		struct loan *loan = &loans.items[i];

		if (loan->is_in_use ||
		    xp_listing_read_one(host, loan->domid, &(xc_domaininfo_t){ 0 }))
			continue;
		lent_pages -= 1 + loan->header->ring_pages;
		xp_grants_unshare(sharer, loan->header);
		*loan = loans.items[--loans.count];
	}
}

struct xp_error *xp_channel_pages_get(const struct xp_host *host, uint32_t domid,
                                      struct xenprof_channel **out)
{
	for (size_t i = 0; i < loans.count; i++)
		if (loans.items[i].domid == domid && !loans.items[i].is_in_use) {
			loans.items[i].is_in_use = true;
			*out = loans.items[i].header;
			return NULL;
		}
	reclaim_from_ended(host);
	sharer = sharer ?: xengntshr_open(host->logger, 0);
	if (!sharer)
		return xp_error_new(XP_ERR_NOT_FOUND, "dom0 needs `modprobe xen-gntalloc`");
	const uint32_t ring_pages = next_ring_pages();

	raise_limit(lent_pages + 1 + ring_pages + SPARE_PAGES);
	*out = xp_grants_share(sharer, domid, ring_pages);
	if (!*out)
		return xp_error_os("dom0 cannot grant it %u pages; raise " LIMIT_PATH
		                   ", or Xen's gnttab_max_frames",
		                   1 + ring_pages);
	lent_pages += 1 + ring_pages;
	XP_PUSH(&loans, (struct loan){ .domid = domid, .is_in_use = true, .header = *out });
	return NULL;
}

void xp_channel_pages_put(const struct xp_host *host, const struct xenprof_channel *header)
{
	for (struct loan *loan = loans.items; loan < loans.items + loans.count; loan++) {
		if (loan->header != header)
			continue;
		loan->is_in_use = false;
		__atomic_store_n(&loan->header->state.nonce, 0, __ATOMIC_SEQ_CST);
		// They hold its stacks, and its domid may become another's.
		memset((char *)loan->header + XP_CHANNEL_PAGE_BYTES, 0,
		       header->ring_pages * XP_CHANNEL_PAGE_BYTES);
		reclaim_from_ended(host);
		return;
	}
}

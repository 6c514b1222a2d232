// SPDX-License-Identifier: GPL-3.0-or-later
// dom0's end of abi/channel.h.
#include "coordinator/channel.h"

#include <glib.h>
#include <string.h>
#include <sys/mman.h>

#include "abi/agent.h"

static bool map(const struct xp_channel *channel)
{
	const struct xp_host *host = channel->host;
	XP_AUTO_FREE char *text =
		xp_host_read(host, "/local/domain/%u/" XENPROF_KEY_CHANNEL, channel->domid);
	struct xp_shared_side *side = channel->side;
	uint32_t grants[XENPROF_CHANNEL_PAGES];
	guint64 grant;

	if (!host->grants || !text ||
	    !g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &grant, NULL))
		return false;
	side->header = xengnttab_map_grant_ref_notify(
		host->grants, channel->domid, grant, PROT_READ | PROT_WRITE,
		offsetof(struct xenprof_channel, coordinator), -1);
	if (!side->header)
		return false;
	memcpy(grants, side->header->grants, sizeof(grants));
	side->pages =
		xengnttab_map_domain_grant_refs(host->grants, XENPROF_CHANNEL_PAGES, channel->domid,
	                                        grants, PROT_READ | PROT_WRITE);
	return side->pages;
}

struct xp_error *xp_channel_connect(const struct xp_host *host, uint32_t domid,
                                    struct xp_channel *out)
{
	*out = (struct xp_channel){ -1, xp_alloc(1, sizeof(*out->side)), host, domid };
	if (!map(out)) {
		xp_channel_close(out);
		return xp_error_new(XP_ERR_NOT_FOUND,
		                    host->grants ? "it has gone, or its pages cannot be mapped"
		                                 : "dom0 needs `modprobe xen-gntdev`");
	}
	out->side->header->answers.reader_waits = 1;
	out->side->header->coordinator = XENPROF_SIDE_PRESENT;
	out->side->must_ring = true;
	return NULL;
}

void xp_channel_ring(const struct xp_channel *channel)
{
	if (!channel->side || !channel->side->must_ring)
		return;
	XP_AUTO_FREE char *path =
		xp_format("/local/domain/%u/" XENPROF_KEY_AGENT_BELL, channel->domid);

	xp_host_touch(channel->host, channel->domid, path);
	channel->side->must_ring = false;
}

void xp_channel_close(struct xp_channel *channel)
{
	struct xp_shared_side *side = channel->side;

	xp_close(&channel->fd);
	if (side && side->pages)
		xengnttab_unmap(channel->host->grants, side->pages, XENPROF_CHANNEL_PAGES);
	if (side && side->header) {
		side->header->coordinator = XENPROF_SIDE_GONE;
		side->must_ring = true;
		xp_channel_ring(channel);
		xengnttab_unmap(channel->host->grants, side->header, 1);
	}
	free(XP_TAKE(channel->side));
}

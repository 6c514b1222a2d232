// SPDX-License-Identifier: GPL-3.0-or-later
// dom0's end of abi/channel.h.
#include "coordinator/peers/channel.h"

#include "coordinator/peers/channel_pages.h"
#include "lib/protocol/grants.h"

#include "abi/agent.h"

static char *notify_path(uint32_t domid)
{
	return xp_format("/local/domain/%u/" XENPROF_KEY_NOTIFY_AGENT, domid);
}

static struct xp_error *join(const struct xp_host *host, uint32_t domid,
                             struct xp_shared_side *side)
{
	XP_AUTO_FREE char *theirs =
		xp_host_read(host, "/local/domain/%u/" XENPROF_KEY_CHANNEL, domid);
	uint64_t nonce;

	if (!host->grants)
		return xp_error_new(XP_ERR_NOT_FOUND, "dom0 needs `modprobe xen-gntdev`");
	if (!theirs)
		return xp_error_new(XP_ERR_NOT_FOUND, "it has gone");
	if (!xp_grants_aim(side, host->grants, domid, theirs, &nonce))
		return xp_error_new(XP_ERR_MISMATCH,
		                    "it is from an older release; install this release's "
		                    "xenprof-agent in the guest, and restart it");
	XP_TRY(xp_channel_pages_get(host, domid, &side->header));
	xp_stream_begin(side, nonce);
	if (!xp_stream_connect(side))
		return xp_error_new(XP_ERR_NOT_FOUND, "it has gone, or its pages cannot be read");
	XP_AUTO_FREE char *path = notify_path(domid), *ours = xp_grants_address(side);

	xp_store_write(host->xenstore, path, ours);
	return NULL;
}

struct xp_error *xp_channel_connect(const struct xp_host *host, uint32_t domid,
                                    struct xp_channel *out)
{
	*out = (struct xp_channel){
		.fd = -1, .side = xp_alloc(1, sizeof(*out->side)), .host = host, .domid = domid
	};
	struct xp_error *error = join(host, domid, out->side);

	if (error)
		xp_channel_close(out);
	return error;
}

void xp_channel_notify_guest(const struct xp_channel *channel)
{
	XP_AUTO_FREE char *path = notify_path(channel->domid);

	xp_host_touch(channel->host, channel->domid, path);
	channel->side->must_notify = false;
}

void xp_channel_leave_guest(struct xp_channel *channel)
{
	struct xp_shared_side *side = channel->side;

	if (side->header) {
		xp_channel_pages_put(channel->host, side->header);
		xp_channel_notify_guest(channel);
	}
	free(XP_TAKE(channel->side));
}

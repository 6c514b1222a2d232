// SPDX-License-Identifier: GPL-3.0-or-later
// Our end of the byte stream to a peer: a socket, or granted pages for a guest's agent.
#pragma once

#include "lib/protocol/stream.h"
#include "lib/util/error.h"
#include "lib/util/hypervisor.h"

struct xp_host;

struct xp_channel {
	int fd;                      // the socket, or -1
	struct xp_shared_side *side; // or NULL for a socket
	const struct xp_host *host;
	uint32_t domid;
};

/** Connect to what the agent of @domid offers. The caller watches XENPROF_KEY_NOTIFY_COORDINATOR.
 */
XP_RESULT xp_channel_connect(const struct xp_host *host, uint32_t domid, struct xp_channel *out);
/** These two are for the next two. */
void xp_channel_notify_guest(const struct xp_channel *channel);
void xp_channel_leave_guest(struct xp_channel *channel);

/** Wake the agent, if it waits for what has been read or written. */
static inline void xp_channel_notify(const struct xp_channel *channel)
{
	if (XP_HAS_XEN && channel->side && channel->side->must_notify)
		xp_channel_notify_guest(channel);
}

static inline void xp_channel_close(struct xp_channel *channel)
{
	xp_close(&channel->fd);
	if (XP_HAS_XEN && channel->side)
		xp_channel_leave_guest(channel);
}

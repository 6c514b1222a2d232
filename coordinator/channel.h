// SPDX-License-Identifier: GPL-3.0-or-later
// A byte stream to a peer that never blocks us: a socket, or a guest's vchan.
#pragma once

#include <sys/types.h>

#include "coordinator/host.h"

struct xp_channel {
	int fd;                    // to poll
	struct libxenvchan *vchan; // or NULL for a socket
};

/** Connect to what the agent of @domid offers. */
XP_RESULT xp_channel_connect(const struct xp_host *host, uint32_t domid, struct xp_channel *out);
/** This unmaps the guest's pages, which would otherwise keep it a zombie. */
void xp_channel_close(struct xp_channel *channel);

short xp_channel_events(const struct xp_channel *channel, bool has_output);
/** Call when poll() has reported the descriptor. */
void xp_channel_acknowledge(const struct xp_channel *channel);
/** Each returns how many bytes moved, perhaps 0, or -1 once the peer has gone. */
ssize_t xp_channel_read(const struct xp_channel *channel, void *bytes, size_t size);
ssize_t xp_channel_write(const struct xp_channel *channel, const void *bytes, size_t size);

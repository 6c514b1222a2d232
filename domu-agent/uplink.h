// SPDX-License-Identifier: GPL-3.0-or-later
// The byte stream to the coordinator: a vchan in a guest, or a socket in dom0.
#pragma once

#include <sys/types.h>

#include "lib/error.h"

struct libxenvchan;

struct xp_uplink {
	int fd;                    // to poll
	struct libxenvchan *vchan; // NULL for a socket
};

/** Offer a channel to dom0, at the xenstore path @path. */
XP_RESULT xp_uplink_listen(const char *path, struct xp_uplink *out);
void xp_uplink_close(struct xp_uplink *uplink);

/** Whether the coordinator has connected to a channel that was offered, be it only briefly. */
bool xp_uplink_has_peer(const struct xp_uplink *uplink);
/** What to poll for, and what to do when the poll says so. */
short xp_uplink_events(const struct xp_uplink *uplink, bool to_read, bool to_write);
void xp_uplink_acknowledge(const struct xp_uplink *uplink);

/** These never wait. They return the bytes moved, which may be 0, or -1 once the peer is gone. */
ssize_t xp_uplink_read(const struct xp_uplink *uplink, void *bytes, size_t size);
ssize_t xp_uplink_write(const struct xp_uplink *uplink, const void *bytes, size_t size);

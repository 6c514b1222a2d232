// SPDX-License-Identifier: GPL-3.0-or-later
// The byte stream to the coordinator: granted pages in a guest, or a socket in dom0.
#pragma once

#include <xenstore.h>

#include "lib/error.h"
#include "lib/stream.h"

struct xp_uplink {
	int fd;                      // to poll: the socket, or a watch on our bell
	struct xp_shared_side *side; // NULL for a socket
	struct xs_handle *store;
	struct xengntdev_handle *grants;
};

/** A descriptor that becomes readable when @path changes, and after a restore. */
XP_RESULT xp_watch_open(const char *path, int *watch);
void xp_watch_acknowledge(int watch);

/** Offer a channel to dom0. Close *@out, which starts as zeros, even if this fails. */
XP_RESULT xp_uplink_listen(struct xs_handle *store, struct xp_uplink *out);
void xp_uplink_close(struct xp_uplink *uplink);

/** Whether the coordinator has connected to a channel that was offered, be it only briefly. */
bool xp_uplink_has_peer(const struct xp_uplink *uplink);
/** Wake the coordinator if it waits for what has been read or written, and say what to poll for. */
short xp_uplink_prepare(const struct xp_uplink *uplink, bool to_read, bool to_write);
void xp_uplink_acknowledge(const struct xp_uplink *uplink);

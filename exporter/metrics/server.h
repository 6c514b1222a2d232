// SPDX-License-Identifier: GPL-3.0-or-later
// The HTTP server that gives the metrics. It has no thread: its owner's loop drives it.
#pragma once

#include <glib.h>

#include "lib/history/address.h"
#include "lib/util/error.h"

struct xp_server;
typedef void xp_page_fn(void *context, GString *out);

/** Make the socket, while that may still be done for a low port. */
XP_RESULT xp_server_listen(const union xp_address *address, int *fd);
/** It takes @listener. */
XP_RESULT xp_server_start(int listener, xp_page_fn *page, void *context, struct xp_server **out);
void xp_server_drop(struct xp_server **server);

/** Call xp_server_run() when this is readable, or after the time that the last call gave. */
int xp_server_fd(const struct xp_server *server);
/** Returns nanoseconds, or UINT64_MAX. */
uint64_t xp_server_run(struct xp_server *server);

// SPDX-License-Identifier: GPL-3.0-or-later
// Pushing each closed recording to one store, in order. The history is the spool: while the store
// is away, a pusher only stays behind, and counts what it loses the chance to send.
#pragma once

#include <glib.h>

#include "exporter/push/client.h"
#include "exporter/recordings.h"

struct xp_pusher;

/**
 * It takes @client. Its place is kept in the file that is open at @fd; if that is empty, it starts
 * after the recordings that are closed by now. @recordings must outlive the result.
 */
struct xp_pusher *xp_pusher_new(enum xp_store_kind kind, struct xp_client *client, int fd,
                                const struct xp_recordings *recordings);
void xp_pusher_drop(struct xp_pusher **pusher);

/** Returns how soon to call it again, or UINT64_MAX if only new files or its client matter. */
uint64_t xp_pusher_run(struct xp_pusher *pusher);
/** The metrics of @pushers, of which any may be NULL. */
void xp_pushers_print(struct xp_pusher *const pushers[XP_NR_STORES], GString *out);

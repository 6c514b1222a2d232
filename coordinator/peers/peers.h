// SPDX-License-Identifier: GPL-3.0-or-later
// All of a session's peers, as its loop sees them.
#pragma once

#include <poll.h>

#include "coordinator/peers/peer.h"

/** The arguments must outlive the result. */
struct xp_peers *xp_peers_new(struct xp_source *source, struct xp_sites *sites,
                              xp_unanswered_fn *unanswered, void *context);
/** Close them first. */
void xp_peers_drop(struct xp_peers **peers);
size_t xp_peers_count(const struct xp_peers *peers);
/** Whether a sealed guest has lately been seen to start threads, or to load code. */
bool xp_peers_are_prompt(const struct xp_peers *peers);
/** Whether a sealed guest could start a process without the source's asking for a drain. */
bool xp_peers_miss_new_processes(const struct xp_peers *peers);
/** Whether questions that are not urgent wait for the next tick. At first they do not. */
void xp_peers_set_patient(struct xp_peers *peers, bool is_patient);
void xp_peers_close(struct xp_peers *peers);

/** Send what can be sent, and fill in one pollfd for each peer. */
void xp_peers_prepare(struct xp_peers *peers, struct pollfd *fds);
/** Act on what poll() said of the first @count peers. */
void xp_peers_serve(struct xp_peers *peers, const struct pollfd *fds, size_t count);
/** Let the next xp_peers_serve() read from each guest, whether or not it has notified us. */
void xp_peers_mark_notified(struct xp_peers *peers);
/** Let the next xp_peers_prepare() wake each peer that has questions. */
void xp_peers_wake(struct xp_peers *peers);
/** Give up on what has waited too long, and wake those that do not wake by themselves. Call about
 * once a second. */
void xp_peers_tick(struct xp_peers *peers);

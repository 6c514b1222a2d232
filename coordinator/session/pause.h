// SPDX-License-Identifier: GPL-3.0-or-later
// Taking turns with `serve`, whose session gives way to anyone who wants Xen without it.
#pragma once

#include "coordinator/session/lock.h"
#include "coordinator/session/signals.h"

/**
 * End the session of `serve`, if there is one, and keep the next waiting until *@fd is closed or
 * this process ends. @reason goes into the history. One of @signals ends the wait, with an error.
 */
XP_RESULT xp_pause_serve(const char *reason, struct xp_signals *signals, int *fd);
/** The reason for which `serve` is paused, or NULL if it is not. The caller frees it. */
char *xp_pause_reason(void);
/** Take @lock, which is of `serve`, once nobody pauses that. Waits as long as it takes. */
XP_RESULT xp_pause_await_turn(struct xp_lock *lock, struct xp_signals *signals);

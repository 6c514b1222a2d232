// SPDX-License-Identifier: GPL-3.0-or-later
// How the process that has the network learns what a recording holds. Recordings have bytes that
// guests chose, so it never opens one. Its broker has a parser, with no network, make a digest.
#pragma once

#include <glib.h>

#include "lib/history/config.h"
#include "lib/sandbox/request.h"

/** A store's digest is its requests. This one is the figures for the metrics. */
#define XP_DIGEST_FIGURES XP_NR_STORES

/** In the broker: the `serve` of a sandbox's policy, whose context is the history's directory. */
bool xp_digest_serve(void *directory, const struct xp_request *request, struct xp_reply *reply);

// These are for the child. A recording is known by the time in its name.
bool xp_recording_is_open(uint64_t unix_ns);
/** NULL if that fails, with errno: ENOENT if the recording has gone. The broker says why. */
GBytes *xp_digest(uint64_t unix_ns, unsigned int kind);

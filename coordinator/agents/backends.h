// SPDX-License-Identifier: GPL-3.0-or-later
// Whether one domain really runs a device for another, so that it may bill it.
#pragma once

#include "lib/recording/recording.h"
#include "lib/util/intern.h"

struct xp_host;

struct xp_verdict {
	bool serves;
	uint64_t expires_ns;
};

/** What is known of one server's clients. All zeros is empty. */
struct xp_backends {
	struct xp_intern pairs;
	XP_ARRAY(struct xp_verdict) verdicts;
	uint64_t next_lookup_ns;
};

bool xp_backends_serves(struct xp_backends *backends, const struct xp_host *host,
                        const struct xp_domain_info *server, const struct xp_domain_info *client);
void xp_backends_clear(struct xp_backends *backends);

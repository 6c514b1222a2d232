// SPDX-License-Identifier: GPL-3.0-or-later
// A kind of store that profiles are pushed to.
#pragma once

#include <stdio.h>

#include "lib/profile/profile.h"

/** A request ends once it has so much, before compression. Pyroscope's default burst is 2 MiB. */
#define XP_REQUEST_BYTES (768 * 1024)
/** Pyroscope takes no more in a profile, by either protocol. */
#define XP_MAX_STACKS_IN_PROFILE 16000

/** Each request in a digest is this, and then its body. */
struct xp_request_header {
	uint64_t size, samples;
};

struct xp_store_type {
	const char *path; // below the store's URL
	const char *content_type;
	bool is_gzipped;
	bool retries_any_server_error; // and not only those of a gateway or of overload
	uint64_t max_age_ns;           // of what it takes, or 0
	/** In the parser: write the requests for @profile, the same ones each time. */
	void (*write)(struct xp_profile *profile, FILE *out);
	/** Whether a reply of success says that a part was refused. This may be NULL. */
	bool (*is_partly_refused)(const uint8_t *reply, size_t size);
};

// SPDX-License-Identifier: GPL-3.0-or-later
// Posting to one store, one request at a time, without ever waiting.
#pragma once

#include <curl/curl.h>

#include "exporter/push/stores.h"

struct xp_client;

/** What only root may be able to read. Either may be NULL. */
struct xp_credentials {
	char *token, *authorities;
};

enum xp_outcome {
	XP_UNDER_WAY,
	XP_SENT,
	XP_REFUSED_FOR_GOOD, // this request will never be taken, but the next may be
	XP_FAILED,           // it is worth another try
};

struct xp_result {
	enum xp_outcome outcome;
	const char *why;  // unless it was sent. It lasts until the next post
	uint64_t wait_ns; // what the store asked for, or 0
};

/** @multi and @credentials must outlive the result. Its owner drives @multi. */
XP_RESULT xp_client_new(CURLM *multi, enum xp_store_kind kind, const struct xp_store_config *config,
                        const struct xp_credentials *credentials, struct xp_client **out);
void xp_client_drop(struct xp_client **client);

/** @body must last until there is a result. */
void xp_client_post(struct xp_client *client, const void *body, size_t size);
/** Move on the transfers of all the clients of @multi. */
void xp_clients_run(CURLM *multi);
struct xp_result xp_client_result(const struct xp_client *client);

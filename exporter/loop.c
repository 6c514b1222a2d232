// SPDX-License-Identifier: GPL-3.0-or-later
// The loop that answers scrapes and pushes profiles. It waits for no peer.
#include "exporter/loop.h"

#include <signal.h>

#include "exporter/metrics/metrics.h"
#include "exporter/metrics/server.h"
#include "exporter/push/pusher.h"
#include "lib/history/files.h"

// The notice of a file's closing can come a moment before its lock is gone.
#define MAX_SLEEP_NS (10 * XP_NS_PER_S)

struct exporter {
	struct xp_recordings recordings;
	struct xp_metrics *metrics; // and the server, unless nothing listens
	struct xp_server *server;
	CURLM *multi;
	struct xp_pusher *pushers[XP_NR_STORES];
};

static void clear_exporter(struct exporter *exporter)
{
	for (size_t i = 0; i < XP_NR_STORES; i++)
		xp_pusher_drop(&exporter->pushers[i]);
	curl_multi_cleanup(exporter->multi);
	xp_server_drop(&exporter->server);
	xp_metrics_drop(&exporter->metrics);
	xp_recordings_clear(&exporter->recordings);
}

static void print_page(void *context, GString *out)
{
	struct exporter *exporter = context;

	xp_metrics_print(exporter->metrics, out);
	xp_pushers_print(exporter->pushers, out);
}

static struct xp_error *open_exporter(const struct xp_handover *handover, struct exporter *exporter)
{
	if (curl_global_init(CURL_GLOBAL_DEFAULT) || !(exporter->multi = curl_multi_init()))
		return xp_error_new(XP_ERR_SYSTEM, "cannot start libcurl");
	XP_TRY(xp_recordings_list(&exporter->recordings, handover->directory));
	for (enum xp_store_kind i = 0; i < XP_NR_STORES; i++) {
		const struct xp_store_config *store = &handover->config->stores[i];
		struct xp_client *client;

		if (!store->url)
			continue;
		XP_TRY(xp_client_new(exporter->multi, i, store, &handover->credentials[i],
		                     &client));
		exporter->pushers[i] =
			xp_pusher_new(i, client, handover->places[i], &exporter->recordings);
	}
	if (handover->listener < 0)
		return NULL;
	exporter->metrics = xp_metrics_new(&exporter->recordings, handover->service);
	return xp_server_start(handover->listener, print_page, exporter, &exporter->server);
}

static uint64_t sooner(uint64_t a, uint64_t b)
{
	return XP_MIN(a, b);
}

/** Returns how long there is to sleep. */
static uint64_t work(struct exporter *exporter)
{
	uint64_t sleep_ns = MAX_SLEEP_NS;

	xp_recordings_refresh(&exporter->recordings);
	xp_clients_run(exporter->multi);
	for (size_t i = 0; i < XP_NR_STORES; i++)
		if (exporter->pushers[i])
			sleep_ns = sooner(sleep_ns, xp_pusher_run(exporter->pushers[i]));
	if (!exporter->server)
		return sleep_ns;
	xp_metrics_update(exporter->metrics);
	return sooner(sleep_ns, xp_server_run(exporter->server));
}

struct xp_error *xp_export_for_ever(const struct xp_handover *handover)
{
	__attribute__((cleanup(clear_exporter))) struct exporter exporter = { 0 };

	signal(SIGPIPE, SIG_IGN);
	XP_TRY(open_exporter(handover, &exporter));
	for (;;) {
		struct curl_waitfd fds[] = {
			{ .fd = handover->changes, .events = CURL_WAIT_POLLIN },
			{ .fd = exporter.server ? xp_server_fd(exporter.server) : -1,
			  .events = CURL_WAIT_POLLIN },
		};
		const int ms = xp_ms_until(work(&exporter), 0);
		const CURLMcode code =
			curl_multi_poll(exporter.multi, fds, XP_COUNT(fds), ms, NULL);

		if (code)
			return xp_error_new(XP_ERR_SYSTEM, "libcurl: %s",
			                    curl_multi_strerror(code));
		if (xp_history_has_changed(handover->changes))
			XP_TRY(xp_recordings_list(&exporter.recordings, handover->directory));
	}
}

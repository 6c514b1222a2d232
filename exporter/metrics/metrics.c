// SPDX-License-Identifier: GPL-3.0-or-later
// The page of metrics.
#include "exporter/metrics/metrics.h"

#include <math.h>

#include "exporter/digest.h"
#include "exporter/metrics/cost.h"
#include "exporter/metrics/counters.h"
#include "lib/history/gaps.h"
#include "lib/util/version.h"

// However often it is scraped, at most a twentieth of the time goes to reading.
#define MIN_REST_NS XP_NS_PER_S
#define REST_FACTOR 19

struct xp_metrics {
	const struct xp_recordings *recordings;
	struct xp_counters *counters;
	uint64_t done_ns; // the last recording that has been added
	uint64_t rests_until_ns;
	pid_t service;
	struct xp_cost cost;
	bool knows_cost;
};

struct xp_metrics *xp_metrics_new(const struct xp_recordings *recordings, pid_t service)
{
	struct xp_metrics *metrics = xp_alloc(1, sizeof(*metrics));

	*metrics = (struct xp_metrics){ .recordings = recordings,
		                        .counters = xp_counters_new(),
		                        .done_ns = xp_recordings_last(recordings),
		                        .service = service };
	return metrics;
}

void xp_metrics_drop(struct xp_metrics **metrics)
{
	if (*metrics)
		xp_counters_drop(&(*metrics)->counters);
	free(XP_TAKE(*metrics));
}

static void add_recording(struct xp_metrics *metrics, uint64_t unix_ns, bool is_open)
{
	g_autoptr(GBytes) figures = xp_digest(unix_ns, XP_DIGEST_FIGURES);

	if (figures)
		xp_counters_add(metrics->counters, figures, is_open);
}

void xp_metrics_update(struct xp_metrics *metrics)
{
	const struct xp_recordings *recordings = metrics->recordings;

	// The clock was set back.
	if (metrics->done_ns > xp_real_time_ns())
		metrics->done_ns = xp_recordings_last(recordings);
	for (size_t i = xp_recordings_after(recordings, metrics->done_ns);
	     i < recordings->closed.count; i++) {
		metrics->done_ns = recordings->closed.items[i];
		add_recording(metrics, metrics->done_ns, false);
	}
}

static void read_present(struct xp_metrics *metrics)
{
	const uint64_t begin = xp_monotonic_ns();
	const double earlier = metrics->cost.cpu_seconds;

	if (begin < metrics->rests_until_ns)
		return;
	if (metrics->recordings->open)
		add_recording(metrics, metrics->recordings->open, true);
	metrics->knows_cost = xp_cost_measure(metrics->service, &metrics->cost);
	// A process that ends during the search can be missed.
	metrics->cost.cpu_seconds = fmax(metrics->cost.cpu_seconds, earlier);

	const uint64_t end = xp_monotonic_ns();

	metrics->rests_until_ns = end + XP_MAX(MIN_REST_NS, REST_FACTOR * (end - begin));
}

static void print_one(GString *out, const char *name, double value, const char *help)
{
	xp_print_family(out, name, help);
	g_string_append_printf(out, "%s %.15g\n", name, value);
}

void xp_metrics_print(struct xp_metrics *metrics, GString *out)
{
	const struct xp_recordings *recordings = metrics->recordings;
	const uint64_t first_ns =
		recordings->closed.count ? recordings->closed.items[0] : recordings->open;

	xp_metrics_update(metrics);
	read_present(metrics);
	xp_counters_print(metrics->counters, out);
	print_one(out, "xenprof_recording", recordings->open != 0,
	          "1 while the history is being written, and 0 in a gap.");
	if (first_ns)
		print_one(out, "xenprof_history_start_timestamp_seconds",
		          (double)first_ns / XP_NS_PER_S, "When the oldest recording begins.");
	if (metrics->knows_cost) {
		print_one(out, "xenprof_own_cpu_seconds_total", metrics->cost.cpu_seconds,
		          "CPU time of the service's processes in dom0.");
		print_one(out, "xenprof_own_resident_bytes", (double)metrics->cost.resident_bytes,
		          "Their resident memory, with shared pages counted for each.");
	}
	xp_print_family(out, "xenprof_build_info", "The version of xenprof.");
	g_string_append(out, "xenprof_build_info{version=\"" XP_VERSION "\"} 1\n");
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Reading CPU time from perf's dummy events, which add up their threads' children's too.
#include "coordinator/perf/times.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define TIME_TO_READING_TIME 200

static void read_idle_times(struct xp_perf_times *times, size_t count)
{
	const uint64_t tick_ns = XP_NS_PER_S / sysconf(_SC_CLK_TCK);
	g_autofree char *text = NULL;

	g_file_get_contents("/proc/stat", &text, NULL, NULL);
	for (const char *line = text; line && (line = strstr(line + 1, "\ncpu"));) {
		uint64_t idle, in_io;
		size_t cpu;

		if (sscanf(line, " cpu%zu %*u %*u %*u %" SCNu64 " %" SCNu64, &cpu, &idle, &in_io) !=
		            3 ||
		    cpu >= count)
			continue;
		struct xp_perf_cpu_time *time = &times->cpus[cpu];

		time->idle_ns = (idle + in_io) * tick_ns + 1;
		time->first_idle_ns = time->first_idle_ns ?: time->idle_ns;
	}
}

static void read_cpu(const struct xp_perf_stream *stream, struct xp_perf_cpu_time *out)
{
	out->enabled_ns = out->running_ns = 0;
	for (size_t i = 0; i < stream->fds.count; i++) {
		uint64_t enabled_ns, running_ns;

		if (!xp_perf_read_times(stream->fds.items[i], &enabled_ns, &running_ns))
			continue;
		out->enabled_ns += enabled_ns;
		out->running_ns += running_ns;
	}
}

/** A thread's event is enabled wherever it runs. So this is its time on CPUs that were added. */
static uint64_t time_elsewhere(const struct xp_perf_times *times, const struct xp_perf_cpus *cpus)
{
	uint64_t rest_ns = times->cpus[0].enabled_ns;

	for (size_t i = 0; i < cpus->count; i++)
		rest_ns -= XP_MIN(rest_ns, times->cpus[i].running_ns);
	return rest_ns;
}

void xp_perf_times_read(struct xp_perf_times *times, const struct xp_perf_cpus *cpus,
                        bool counts_idle, bool is_last, xp_runstates *out)
{
	const uint64_t now = xp_perf_now();

	times->cpus = times->cpus ?: xp_alloc(cpus->count, sizeof(*times->cpus));
	if (is_last || now >= times->next_reading_ns) {
		for (size_t i = 0; i < cpus->count; i++)
			read_cpu(&cpus->items[i].streams[XP_PERF_TASKS], &times->cpus[i]);
		if (cpus->pid < 0 && !counts_idle)
			read_idle_times(times, cpus->count);
		if (cpus->pid >= 0)
			times->next_reading_ns = now + (xp_perf_now() - now) * TIME_TO_READING_TIME;
	}
	for (size_t i = 0; i < cpus->count; i++) {
		struct xp_perf_cpu_time *time = &times->cpus[i];
		uint64_t running_ns = time->earlier_ns + time->running_ns;

		running_ns -= XP_MIN(running_ns, time->idle_ns - time->first_idle_ns);
		running_ns = time->busy_ns = XP_MAX(running_ns, time->busy_ns);
		if (!i && is_last && cpus->pid >= 0)
			running_ns += time_elsewhere(times, cpus);
		XP_PUSH(out, (struct xp_runstate){ .vcpu = i,
		                                   .running_ns = running_ns,
		                                   .offline_ns = XP_NOT_MEASURED });
	}
}

void xp_perf_times_restart(struct xp_perf_times *times, size_t cpu)
{
	times->cpus[cpu].earlier_ns += times->cpus[cpu].running_ns;
	times->cpus[cpu].running_ns = 0;
}

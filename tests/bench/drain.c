// SPDX-License-Identifier: GPL-3.0-or-later
// How fast the coordinator takes samples in, natively: 1,000 domains through its real ring reader,
// router, peers and sink. Only its own CPU time counts; guests.c plays the agents.
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "tests/bench/guests.h"

#define RING_BYTES (32 << 20) // half of what 256 CPUs hold when they signal
#define SAMPLES_PER_TICK 256000
#define ADDRESSES 500 // in each domain
#define STACK_BYTES 2048

/** Skewed, as profiles are: half of the picks fall on an eighth of the range. */
static uint32_t pick(uint32_t range)
{
	const double uniform = drand48();

	return uniform * uniform * uniform * range;
}

static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

static uint64_t fill(struct xp_rig *rig, bool stacks, uint64_t first)
{
	for (uint64_t n = first;; n++) {
		const struct xenprof_sample sample = {
			.time_ns = n * 4000,
			.ip = pick(ADDRESSES),
			.domid = pick(GUESTS),
			.layer = XENPROF_LAYER_USER,
			.weight = 1,
			.capture = stacks ? n + 1 : 0,
		};

		if ((stacks && !xp_rig_put_capture(rig, n + 1, STACK_BYTES)) ||
		    !xp_rig_put_sample(rig, &sample))
			return n - first;
	}
}

/** As a session does once a second. */
static void tick(struct xp_rig *rig, bool stacks)
{
	xp_peers_tick(rig->peers);
	xp_peers_wake(rig->peers);
	if (stacks)
		guests_serve(rig);
}

static bool measure(bool stacks, uint64_t wanted, double target)
{
	struct xp_rig *rig = xp_rig_new("build/drain.xp", GUESTS, RING_BYTES);
	uint64_t samples = 0, ticks = 0, unnamed = 0;
	double seconds = 0;
	struct rusage usage;

	if (stacks)
		guests_start(rig);
	while (samples < wanted) {
		samples += fill(rig, stacks, samples);
		seconds -= cpu_seconds();
		if (xp_error_report(xp_ring_drain(&rig->ring, xp_route, rig->router)))
			exit(1);
		if (stacks)
			guests_serve(rig);
		if (samples / SAMPLES_PER_TICK > ticks || samples >= wanted) {
			ticks = samples / SAMPLES_PER_TICK;
			tick(rig, stacks);
		}
		seconds += cpu_seconds();
	}
	unnamed = xp_sites_unanswered(rig->sites);
	for (int i = 0; i < GUESTS; i++)
		unnamed += rig->domains[i].nr_pending + (stacks && !rig->domains[i].agent);
	if (stacks)
		guests_stop();
	xp_rig_finish(rig);
	getrusage(RUSAGE_SELF, &usage);

	// The shared pages are the guests' memory, not dom0's.
	const long megabytes =
		(usage.ru_maxrss - stacks * (GUESTS * GUEST_SHARED_BYTES / 1024)) / 1024;
	const bool met = samples / seconds >= target && megabytes < 256 && !unnamed;

	printf("%s - %s: %.0f samples a CPU-second (at least %.0f), %ld MB (under 256), %lu "
	       "unnamed\n",
	       met ? "ok" : "not ok", stacks ? "with stacks" : "flat", samples / seconds, target,
	       megabytes, unnamed);
	return met;
}

int main(void)
{
	const bool flat = measure(false, 20000000, 2e6), stacks = measure(true, 2000000, 250e3);

	unlink("build/drain.xp");
	return !(flat && stacks);
}

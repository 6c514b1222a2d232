// SPDX-License-Identifier: GPL-3.0-or-later
// What the schedule of a huge, overcommitted host costs the coordinator and the recording.
// Usage: busy_schedule FILE whole|merged SECONDS. Prints CPU ms, and then KB, for each second.
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "coordinator/schedule/tracker.h"
#include "lib/recording/writer.h"
#include "lib/waits/merge.h"

#define NR_CPUS 256
#define NR_DOMAINS 256
#define VCPUS_PER_DOMAIN 4
#define NR_VCPUS (NR_DOMAINS * VCPUS_PER_DOMAIN)
#define QUEUE_CPUS 16 // credit2's largest run queue, within which vCPUs move freely
#define NR_QUEUES (NR_CPUS / QUEUE_CPUS)
#define DRAINS_PER_SECOND 10
#define SWITCHES_PER_DRAIN (1000000 / DRAINS_PER_SECOND)
#define IDLE_DOMID 0x7fff

static struct vcpu {
	struct xp_runstate state;
	bool is_running;
} vcpus[NR_VCPUS];

static struct cpu {
	struct vcpu *current;
	XP_ARRAY(struct xenprof_stint) ring;
} cpus[NR_CPUS];

static uint64_t time_ns = XP_NS_PER_S;
static unsigned short seed[3] = { 1 };

static uint32_t below(uint32_t limit)
{
	return (uint64_t)nrand48(seed) * limit >> 31;
}

/** A third of switches are to idle. Waits are spread over all lengths up to 2 ms. */
static void switch_a_cpu(void)
{
	const uint32_t number = below(NR_CPUS);
	struct cpu *cpu = &cpus[number];
	struct vcpu *next = &vcpus[below(NR_VCPUS / NR_QUEUES) * NR_QUEUES + number / QUEUE_CPUS];
	const bool idles = next->is_running || !below(6);

	if (cpu->current) {
		cpu->current->is_running = false;
		cpu->current->state.running_ns += time_ns - cpu->current->state.since_ns;
		cpu->current->state.since_ns = time_ns;
	}
	cpu->current = idles ? NULL : next;
	if (idles) {
		XP_PUSH(&cpu->ring,
		        (struct xenprof_stint){ .start_ns = time_ns, .domid = IDLE_DOMID });
		return;
	}
	const uint64_t wait_ns = below(2000000 >> below(9));

	next->is_running = true;
	next->state.runnable_ns += XP_MIN(wait_ns, time_ns - next->state.since_ns);
	next->state.since_ns = time_ns;
	XP_PUSH(&cpu->ring, (struct xenprof_stint){ .start_ns = time_ns,
	                                            .runnable_ns = next->state.runnable_ns,
	                                            .running_ns = next->state.running_ns,
	                                            .domid = next->state.domid,
	                                            .vcpu = next->state.vcpu });
}

static uint32_t domain_id(void *context, uint16_t domid)
{
	(void)context;
	return domid + 1;
}

static struct xp_error *begin(const char *path, xp_runstates *states, struct xp_writer **writer)
{
	XP_TRY(xp_writer_create(path, 0, writer));
	xp_writer_session(*writer, &(struct xp_session_info){ .source = "counters",
	                                                      .start_ns = time_ns,
	                                                      .nr_cpus = NR_CPUS,
	                                                      .nr_events = 1 });
	for (uint32_t i = 0; i < NR_VCPUS; i++) {
		const uint32_t domid = i % NR_DOMAINS;
		XP_AUTO_FREE char *name = xp_format("guest-%u", domid);

		vcpus[i].state = (struct xp_runstate){ .domid = domid,
			                               .vcpu = i / NR_DOMAINS,
			                               .since_ns = time_ns,
			                               .state = XP_BLOCKED };
		XP_PUSH(states, vcpus[i].state);
		xp_writer_domain(*writer, &(struct xp_domain_info){ .id = domid + 1,
		                                                    .domid = domid,
		                                                    .mode = XP_DOMAIN_PASSIVE,
		                                                    .name = name });
	}
	return NULL;
}

static struct xp_error *write_span(struct xp_tracker *tracker, const xp_runstates *states,
                                   bool merges, struct xp_writer *writer)
{
	static struct xp_merging merging;
	struct xp_schedule schedule;

	xp_tracker_end_span(tracker, states, time_ns, false, &schedule);
	if (merges)
		schedule = xp_merge_schedule(&schedule, XP_MERGED_ROWS_PER_CPU * NR_CPUS, &merging);
	xp_writer_schedule(writer, &schedule);
	xp_writer_progress(writer, &(struct xp_totals){ .time_ns = time_ns }, NULL, 0);
	return xp_writer_flush(writer);
}

static struct xp_error *run(const char *path, bool merges, unsigned long seconds)
{
	XP_AUTO(xp_writer) writer = NULL;
	xp_runstates states = { 0 };
	struct xp_error *error = begin(path, &states, &writer);
	XP_AUTO(xp_tracker)
	tracker = xp_tracker_new(&(struct xp_tracker_hooks){ .domain_id = domain_id }, &states,
	                         time_ns);
	clock_t spent = 0;
	struct stat file = { 0 };

	for (unsigned long drain = 1; !error && drain <= seconds * DRAINS_PER_SECOND; drain++) {
		for (size_t i = 0; i < SWITCHES_PER_DRAIN; i++, time_ns += 1000)
			switch_a_cpu();
		spent -= clock();
		for (uint32_t cpu = 0; cpu < NR_CPUS; cpus[cpu++].ring.count = 0)
			xp_tracker_queue(tracker, cpu, cpus[cpu].ring.items, cpus[cpu].ring.count);
		xp_tracker_advance(tracker);
		if (drain % DRAINS_PER_SECOND == 0)
			error = write_span(tracker, &states, merges, writer);
		spent += clock();
	}
	free(states.items);
	XP_TRY(error ?: xp_writer_finish(writer));
	stat(path, &file);
	// The last fifth of a second has yet to be written.
	printf("%.0f %.0f\n", 1000.0 * (double)spent / CLOCKS_PER_SEC / ((double)seconds - 0.2),
	       (double)file.st_size / 1000 / ((double)seconds - 0.2));
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 4) {
		fprintf(stderr, "usage: %s FILE whole|merged SECONDS\n", argv[0]);
		return 2;
	}
	return xp_error_report(
		run(argv[1], !strcmp(argv[2], "merged"), strtoul(argv[3], NULL, 10)));
}

// SPDX-License-Identifier: GPL-3.0-or-later
// dom0's memory for 100 sealed guests on 5 kernels, natively: real workers and readers, on the
// lab's snapshots. Each guest is looked at, and then asked about what each of its CPUs was doing.
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "coordinator/sealed/launcher.h"
#include "tests/unit/support/replay.h"

#define GUESTS 100
#define LOOKS_AT_ONCE 4
#define ROUNDS 100 // of questions
#define BUDGET_MB 300

/** The figure after @key in one of a process's files, in MB. */
static double megabytes(pid_t pid, const char *name, const char *key)
{
	XP_AUTO_FREE char *path = xp_format("/proc/%d/%s", pid, name);
	FILE *file = fopen(path, "r");
	char line[256];
	double kib = -1;

	while (file && fgets(line, sizeof(line), file))
		if (!strncmp(line, key, strlen(key)))
			kib = strtod(line + strlen(key), NULL);
	if (kib < 0)
		errx(EXIT_FAILURE, "cannot read %s in %s; run this as root", key, path);
	fclose(file);
	return kib * 1024 / 1e6;
}

static double own_megabytes(void)
{
	return megabytes(getpid(), "smaps_rollup", "Pss_Anon:") +
	       megabytes(getpid(), "smaps_rollup", "Pss_Shmem:");
}

struct usage {
	double total, shared;
	double largest_look; // the most that one has mapped for a time, and given back
	unsigned int processes;
};

/** Of the workers and their launcher. Each table is mapped whole by each worker that has it. */
static struct usage measure_children(void)
{
	XP_AUTO_FREE char *path = xp_format("/proc/self/task/%d/children", getpid());
	FILE *children = fopen(path, "r");
	struct usage usage = { 0 };

	if (!children)
		err(EXIT_FAILURE, "cannot read %s", path);
	for (char word[16]; fscanf(children, "%15s", word) == 1; usage.processes++) {
		const pid_t pid = (pid_t)strtol(word, NULL, 10);

		usage.total +=
			megabytes(pid, "smaps_rollup", "Pss:") + megabytes(pid, "status", "VmPTE:");
		usage.shared += megabytes(pid, "smaps_rollup", "Pss_Shmem:");
		// Its tables may have been private at its peak.
		const double look = megabytes(pid, "status", "VmPeak:") -
		                    megabytes(pid, "status", "VmSize:") +
		                    megabytes(pid, "status", "RssShmem:");

		usage.largest_look = XP_MAX(usage.largest_look, look);
	}
	fclose(children);
	return usage;
}

static void await_look(struct xp_replay *guest)
{
	if (!xp_replay_await(guest, XENPROF_MSG_LOOKED).body || guest->result.look != XP_LOOK_LINUX)
		errx(EXIT_FAILURE, "a look at %s failed: %s", guest->snapshot->directory,
		     guest->note);
}

static void ask(struct xp_replay *guest)
{
	for (int i = 0; i < ROUNDS * XP_SNAPSHOT_CPUS; i++) {
		const struct xp_message reply = xp_replay_ask(guest, i % XP_SNAPSHOT_CPUS);
		const struct xenprof_answer *answer = reply.body;

		if (!answer || !answer->thread || reply.size == sizeof(*answer))
			errx(EXIT_FAILURE, "a sample of %s has no names",
			     guest->snapshot->directory);
	}
}

int main(int argc, char **argv)
{
	static struct xp_replay guests[GUESTS];
	struct xp_snapshot *snapshots[8];
	const int kernels = XP_MIN(argc - 1, (int)XP_COUNT(snapshots));

	if (argc > 1 && !strcmp(argv[1], XP_LAUNCHER_COMMAND))
		return xp_launcher_main();
	if (!kernels)
		errx(2, "usage: sealed KERNEL...");
	for (int i = 0; i < kernels; i++)
		if (!(snapshots[i] = xp_snapshot_open(argv[i + 1])))
			errx(EXIT_FAILURE, "there is no snapshot of %s", argv[i + 1]);
	const double own_before = own_megabytes();
	const uint64_t began_ns = xp_monotonic_ns();
	struct xp_readers *readers = xp_readers_new();

	for (int i = 0; i < GUESTS + LOOKS_AT_ONCE; i++) {
		if (i >= LOOKS_AT_ONCE)
			await_look(&guests[i - LOOKS_AT_ONCE]);
		if (i >= GUESTS)
			continue;
		guests[i].snapshot = snapshots[i % kernels];
		if (xp_error_report(xp_replay_start(&guests[i], readers, true)))
			return EXIT_FAILURE;
	}
	const double seconds = (double)(xp_monotonic_ns() - began_ns) / XP_NS_PER_S;

	for (int i = 0; i < GUESTS; i++)
		ask(&guests[i]);
	const struct usage usage = measure_children();
	const double total = usage.total + own_megabytes() - own_before;
	// As if the last looks were all of the largest kind, and at their peaks together.
	const double peak = total + LOOKS_AT_ONCE * usage.largest_look;

	printf("%d guests on %d kernels, in %u processes: looked at in %.1f s\n", GUESTS, kernels,
	       usage.processes, seconds);
	printf("memory: %.0f MB, of which %.0f is shared tables, and %.2f for each guest\n", total,
	       usage.shared, (total - usage.shared) / GUESTS);
	printf("at the peak, no more than %.0f MB; the budget is %d\n", peak, BUDGET_MB);
	for (int i = 0; i < GUESTS; i++)
		xp_replay_end(&guests[i]);
	xp_readers_drop(&readers);
	return usage.processes == GUESTS + 1 && peak < BUDGET_MB ? EXIT_SUCCESS : EXIT_FAILURE;
}

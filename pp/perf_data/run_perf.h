// SPDX-License-Identifier: GPL-3.0-or-later
// Having perf print a perf.data file. It runs as the user who asked, as `perf report` would, since
// it needs that user's programs and the kernel's symbols. So in a sandbox the broker starts it.
#pragma once

#include "lib/sandbox/request.h"
#include "pp/perf_data/file.h"

#define XP_PERF_MESSAGE_BYTES 2048

enum xp_perf_listing {
	XP_PERF_SAMPLES, // the header, and all of each sample
	XP_PERF_FRAMES,  // a line for each sample, with its own frame alone
	XP_NR_PERF_LISTINGS
};

/** All zeros, with the first two set, is one that has not run. */
struct xp_perf_runner {
	const char *path; // or NULL for stdin
	const char *name;
	bool is_prepared;
	struct xp_perf_data data;
	struct xp_perf_run {
		pid_t pid;    // or 0
		int messages; // its standard error, while it runs
	} runs[XP_NR_PERF_LISTINGS];
};

struct xp_perf_outcome {
	bool has_failed, is_cut;
	uint64_t lost;
	char cause[XP_PERF_MESSAGE_BYTES]; // or with no failure, perf's warnings
	char remedy[XP_PERF_MESSAGE_BYTES];
};

/** Start a listing, or start it again. Returns the pipe that has its text, or -1. */
int xp_perf_start(struct xp_perf_runner *runner, enum xp_perf_listing listing,
                  struct xp_perf_outcome *out);
/** Once that text has ended. Returns whether perf succeeded. */
bool xp_perf_finish(struct xp_perf_runner *runner, enum xp_perf_listing listing,
                    struct xp_perf_outcome *out);

/** For a policy's serve(). */
bool xp_perf_runner_serve(struct xp_perf_runner *runner, const struct xp_request *request,
                          struct xp_reply *reply);
/** Stop perf if it still runs. */
void xp_perf_runner_clear(struct xp_perf_runner *runner);

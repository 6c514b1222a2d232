// SPDX-License-Identifier: GPL-3.0-or-later
// `xenprof import`.
#include "pp/import/import.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "lib/sandbox/fs.h"
#include "lib/sandbox/sandbox.h"
#include "lib/util/words.h"
#include "pp/cli/output.h"
#include "pp/perf_data/stream.h"
#include "pp/import/text.h"

#define DEFAULT_INPUT "perf.data"

static struct {
	char *output, *domain, *events;
} options;

static const struct poptOption import_options[] = {
	{ "output", 'o', POPT_ARG_STRING, &options.output, 0,
	  "the recording to write (" XP_DEFAULT_RECORDING ")", "FILE" },
	{ "name", '\0', POPT_ARG_STRING, &options.domain, 0,
	  "what to call its one domain (perf, or folded)", "NAME" },
	{ "event", '\0', POPT_ARG_STRING, &options.events, 0, "take only these of perf's events",
	  "LIST" },
	POPT_TABLEEND
};

struct import {
	struct xp_import_job job;
	struct xp_perf_runner perf; // it has the input's path
};

/** `perf record --threads` writes a directory, whose header is in this file. */
static bool is_perf_directory(const char *path)
{
	XP_AUTO_FREE char *header = xp_format("%s/data", path);

	return !xp_fs_stat(header, &(struct stat){ 0 });
}

static struct xp_error *import_input(struct import *import)
{
	const char *path = import->perf.path;

	if (path && is_perf_directory(path))
		return xp_import_perf_data(&import->perf, &import->job);
	const int fd = path ? xp_fs_open(path, O_RDONLY) : STDIN_FILENO;
	FILE *in = fd < 0 ? NULL : fdopen(fd, "r");

	if (!in && errno == EACCES)
		return xp_error_remedy(
			xp_error_os("cannot open %s", import->job.name),
			"run this as its owner, who is root after `sudo perf record`");
	if (!in)
		return xp_error_remedy(xp_error_os("cannot open %s", import->job.name),
		                       "name a perf.data, the text of `perf script` or folded "
		                       "stacks; or give - for stdin");
	struct xp_error *error = xp_is_perf_data(fd)
	                                 ? xp_import_perf_data(&import->perf, &import->job)
	                                 : xp_import_text(in, &import->job);

	fclose(in);
	return error;
}

static struct xp_error *work(void *context)
{
	struct import *import = context;

	XP_TRY(xp_check_distinct(import->job.output, import->perf.path ?: "/dev/stdin"));
	XP_TRY(import_input(import));
	xp_say("wrote %" PRIu64 " samples to %s", import->job.samples, import->job.output);
	return NULL;
}

static bool is_input(void *context, const char *path)
{
	return !g_strcmp0(path, ((const struct import *)context)->perf.path);
}

static bool serve(void *context, const struct xp_request *request, struct xp_reply *reply)
{
	return xp_perf_runner_serve(&((struct import *)context)->perf, request, reply);
}

static struct xp_error *run_import(const char *const *operands)
{
	const char *operand = operands[0] ?: DEFAULT_INPUT;
	const char *path = strcmp(operand, "-") ? operand : NULL;
	g_auto(GStrv) events = xp_list_split(options.events);
	struct import import = {
		.job = { .name = path ?: "stdin",
		         .output = options.output ?: XP_DEFAULT_RECORDING,
		         .domain = options.domain,
		         .events = *events ? events : NULL },
		.perf = { .path = path, .name = path ?: "stdin" },
	};
	const struct xp_sandbox_policy policy = { .context = &import,
		                                  .is_input = is_input,
		                                  .output = import.job.output,
		                                  .serve = serve };
	struct xp_error *error = xp_is_privileged() ? xp_sandbox_run(&policy, work) : work(&import);

	xp_perf_runner_clear(&import.perf);
	return error;
}

const struct xp_command xp_import_command = {
	.name = "import",
	.summary = "make a recording from a perf.data, `perf script` or folded stacks",
	.operands = "[FILE]",
	.options = import_options,
	.max_operands = 1,
	.run = run_import,
};

// SPDX-License-Identifier: GPL-3.0-or-later
// Reading one of a history's recordings in a sandbox.
#include "lib/history/parser.h"

#include <string.h>
#include <sys/resource.h>

#include "lib/sandbox/sandbox.h"

#define MAX_CPU_SECONDS 60 // for a minute's recording

static bool is_input(void *context, const char *path)
{
	return !strcmp(path, ((const struct xp_parse *)context)->path);
}

static struct xp_error *be_parser(void *context)
{
	const struct xp_parse *parse = context;

	setrlimit(RLIMIT_CPU, &(struct rlimit){ MAX_CPU_SECONDS, MAX_CPU_SECONDS });
	return parse->work(parse->path, parse->context);
}

struct xp_error *xp_parse_recording(struct xp_parse *parse)
{
	const struct xp_sandbox_policy policy = { .context = parse,
		                                  .is_input = is_input,
		                                  .output = parse->output,
		                                  .kept_fds = &parse->kept_fd,
		                                  .nr_kept_fds = 1 };

	return xp_sandbox_run(&policy, be_parser);
}

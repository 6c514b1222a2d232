// SPDX-License-Identifier: GPL-3.0-or-later
// Writing a recording's summary, without privileges.
#include "pp/serve/summaries.h"

#include <errno.h>
#include <unistd.h>

#include "lib/history/parser.h"
#include "lib/profile/merge/summary.h"

static struct xp_error *write_summary(const char *path, void *unused)
{
	(void)unused;
	return xp_summary_write(path);
}

void xp_summarise(const char *directory, struct xp_history_file recording)
{
	const struct xp_history_file summary = { .unix_ns = recording.unix_ns,
		                                 .kind = XP_HISTORY_SUMMARY };
	XP_AUTO_FREE char *input = xp_history_path(directory, recording);
	XP_AUTO_FREE char *output = xp_history_path(directory, summary);

	if (!access(output, F_OK))
		return;
	XP_AUTO(xp_error)
	error = xp_parse_recording(&(struct xp_parse){
		.path = input, .work = write_summary, .output = output, .kept_fd = -1 });

	// The session reports a full disk.
	if (error && error->os_error != ENOSPC)
		xp_say("cannot summarise %s: %s", input, error->message);
}

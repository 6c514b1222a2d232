// SPDX-License-Identifier: GPL-3.0-or-later
// Writing down why a history has a gap. A failure here is not worth ending a session for.
#include "lib/history/gaps.h"

#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/history/files.h"
#include "lib/util/text.h"

uint64_t xp_real_time_ns(void)
{
	return g_get_real_time() * 1000;
}

static char *line_of(const char *reason)
{
	XP_AUTO_FREE char *text = xp_printable(reason, strlen(reason));

	return xp_format("%s\n", text);
}

void xp_gap_write(const char *directory, uint64_t unix_ns, const char *reason)
{
	const struct xp_history_file gap = { .unix_ns = unix_ns, .kind = XP_HISTORY_GAP };
	XP_AUTO_FREE char *path = xp_history_path(directory, gap);
	XP_AUTO_FREE char *line = line_of(reason);
	XP_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd >= 0)
		dprintf(fd, "%s", line);
}

/** The path of the last gap or recording, or NULL. */
static char *find_last(const char *directory, struct xp_history_file *last)
{
	XP_AUTO_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	XP_AUTO_HISTORY_FILES files = { 0 };
	XP_AUTO(xp_error) error = xp_history_list(fd, &files);

	for (size_t i = error ? 0 : files.count; i--;) {
		*last = files.items[i];
		if (last->kind != XP_HISTORY_SUMMARY)
			return xp_history_path(directory, *last);
	}
	return NULL;
}

void xp_gap_begin(const char *directory, const char *reason)
{
	struct xp_history_file last;
	XP_AUTO_FREE char *path = find_last(directory, &last);
	XP_AUTO_FREE char *line = line_of(reason);
	g_autofree char *known = NULL;

	if (path && last.kind == XP_HISTORY_GAP && g_file_get_contents(path, &known, NULL, NULL) &&
	    !strcmp(known, line))
		return;
	xp_gap_write(directory, xp_real_time_ns(), reason);
}

void xp_gap_explain_last(const char *directory)
{
	struct xp_history_file last;
	XP_AUTO_FREE char *path = find_last(directory, &last);
	struct stat status;

	if (!path || last.kind != XP_HISTORY_RECORDING || stat(path, &status))
		return;
	const uint64_t written_ns = status.st_mtim.tv_sec * XP_NS_PER_S + status.st_mtim.tv_nsec;

	xp_gap_write(directory, XP_MAX(written_ns, last.unix_ns + XP_NS_PER_MS),
	             "serve was killed, or the host went down");
}

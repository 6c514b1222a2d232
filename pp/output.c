// SPDX-License-Identifier: GPL-3.0-or-later
// Sending a command's output to a file.
#include "pp/output.h"

#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct xp_error *xp_check_distinct(const char *output, const char *input)
{
	struct stat a, b;

	if (stat(output, &a) || stat(input, &b) || a.st_dev != b.st_dev || a.st_ino != b.st_ino)
		return NULL;
	return xp_error_remedy(xp_error_new(XP_ERR_USAGE, "%s is the input as well", output),
	                       "give another file with -o");
}

struct xp_error *xp_redirect_output(const char *path, const char *input)
{
	if (!path || !strcmp(path, "-"))
		return NULL;
	XP_TRY(xp_check_distinct(path, input));
	// It says as much about the guests as the recording does.
	XP_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || fflush(stdout) || dup2(fd, STDOUT_FILENO) < 0)
		return xp_error_remedy(xp_error_os("cannot write %s", path),
		                       "give -o a file in a directory that you can write to");
	return NULL;
}

struct xp_error *xp_output_failure(void)
{
	return xp_error_remedy(xp_error_os("cannot write the output"),
	                       "send it somewhere with room for it");
}

struct xp_error *xp_make_path_below(const char *directory, const char *path, char **out)
{
	g_autofree char *absolute = g_canonicalize_filename(path, "/");
	g_autofree char *joined = g_build_filename(directory, absolute, NULL);
	g_autofree char *parent = g_path_get_dirname(joined);

	if (g_mkdir_with_parents(parent, 0700))
		return xp_error_remedy(xp_error_os("cannot make %s", parent),
		                       "give a directory that you can write to");
	*out = XP_TAKE(joined);
	return NULL;
}

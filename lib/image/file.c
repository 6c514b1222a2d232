// SPDX-License-Identifier: GPL-3.0-or-later
// Opening an image's file.
#include "lib/image/file.h"

#include <fcntl.h>

#include "lib/sandbox/fs.h"

struct xp_error *xp_image_open_file(const char *path, int *fd)
{
	struct stat status;
	// Opening a device can be enough to start it.
	const bool exists = !xp_fs_stat(path, &status);

	if (exists && !S_ISREG(status.st_mode))
		return xp_error_remedy(
			xp_error_new(XP_ERR_MALFORMED, "the image %s is not a regular file", path),
			"give the path of the kernel, program or symbol map itself");
	*fd = exists ? xp_fs_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY) : -1;
	if (*fd < 0)
		return xp_error_remedy(xp_error_os("cannot open the image %s", path),
		                       "check the path, and that you may read the file");
	return NULL;
}

char *xp_debug_file_path(const char *build_id)
{
	return xp_format("/usr/lib/debug/.build-id/%.2s/%s.debug", build_id, build_id + 2);
}

// SPDX-License-Identifier: GPL-3.0-or-later
// Opening an image's file, and what is read from it.
#pragma once

#include "lib/symbols/section.h"
#include "lib/util/error.h"

// Of a decompressed file, a symbol map or one section. A vmlinux itself may be any size.
#define XP_MAX_IMAGE_BYTES (1024 * 1024 * 1024)

/** Open a regular file for xp_image_open_fd(), never waiting on a pipe or a device. */
XP_RESULT xp_image_open_file(const char *path, int *fd);
/** Where debug packages put the file for @build_id, which has at least two digits. Free it. */
char *xp_debug_file_path(const char *build_id);

// SPDX-License-Identifier: GPL-3.0-or-later
// Finding an ELF file's separate debug file.
#pragma once

#include "lib/image/elf.h"

/** Our path for @path below @root, which the caller frees; or NULL if nothing is there. */
typedef char *xp_path_finder(const char *root, const char *path);

/** Open the debug file of @elf, which is at @path below @root, into *@debug. */
bool xp_find_debug_file(const struct xp_elf *elf, const char *path, const char *root,
                        xp_path_finder *find, struct xp_elf *debug);
/** The same, if it is the file at @path. */
bool xp_open_debug_file(const struct xp_elf *elf, const char *path, struct xp_elf *debug);

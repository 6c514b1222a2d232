// SPDX-License-Identifier: GPL-3.0-or-later
// Telling a container from the path of a cgroup, as each runtime names them.
#pragma once

#include <stddef.h>

/**
 * The innermost container that @cgroup lies in: its whole id in hexadecimal, or else its name. NULL
 * if there is none. The caller frees it.
 */
char *xp_container_of(const char *cgroup);
/** How much of @container is shown: the start of an id, or all of a name. */
size_t xp_container_shown_length(const char *container);

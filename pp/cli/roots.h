// SPDX-License-Identifier: GPL-3.0-or-later
// The layers of container images that lie below the roots that were given.
#pragma once

/**
 * Their directories, in an array that ends in NULL and lasts as the program does. A confined
 * command cannot list a directory, so call this once before that begins.
 */
const char *const *xp_container_layers(const char *roots);

// SPDX-License-Identifier: GPL-3.0-or-later
// Whether a JVM keeps frame pointers, from the prologues of the methods that it has compiled.
#pragma once

#include "lib/util/base.h"

/** A set of xp_runtime_trait, for a process that has generated @code. */
unsigned int xp_hotspot_traits(const uint8_t *code, size_t size);

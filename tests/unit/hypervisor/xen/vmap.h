// SPDX-License-Identifier: GPL-3.0-or-later
// Xen's allocators, for a plain process.
#pragma once

#include <stdlib.h>

#define vzalloc(size) calloc(1, size)
#define xzalloc(type) calloc(1, sizeof(type))
#define vfree free
#define xfree free

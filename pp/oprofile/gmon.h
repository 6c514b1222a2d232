// SPDX-License-Identifier: GPL-3.0-or-later
// The file that gprof reads: a histogram of one little-endian program's addresses, and its calls.
#pragma once

#include <stdio.h>

#include "lib/util/base.h"

#define XP_GMON_BIN_BYTES 2 // the finest that gprof can take

/** Samples at @address, or with a caller, samples in and below that call of the function there. */
struct xp_gmon_count {
	uint64_t caller, address;
	uint64_t samples;
};

/** In any order, and with repeats. */
struct xp_gmon {
	XP_ARRAY(struct xp_gmon_count) hits, calls;
	size_t address_bytes; // of the program
};

/** It reorders the counts. The caller checks @out for errors. */
void xp_gmon_write(struct xp_gmon *gmon, FILE *out);
void xp_gmon_clear(struct xp_gmon *gmon);

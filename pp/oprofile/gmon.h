// SPDX-License-Identifier: GPL-3.0-or-later
// The file that gprof reads: a histogram of one little-endian program's addresses, and its calls.
#pragma once

#include <stdio.h>

#include "lib/util/intern.h"

#define XP_GMON_BIN_BYTES 2 // the finest that gprof can take

/** Samples at @address, or with a caller, samples in and below that call of the function there. */
struct xp_gmon_count {
	uint64_t caller, address;
	uint64_t samples;
};

/** All zeros is empty. */
struct xp_gmon_counts {
	struct xp_intern keys;
	XP_ARRAY(struct xp_gmon_count) all; // one for each key
};

struct xp_gmon {
	struct xp_gmon_counts hits, calls;
	size_t address_bytes; // of the program
};

void xp_gmon_add_hit(struct xp_gmon *gmon, uint64_t address, uint64_t samples);
void xp_gmon_add_call(struct xp_gmon *gmon, struct xp_gmon_count call);
/** Nothing can be added after this. The caller checks @out for errors. */
void xp_gmon_write(struct xp_gmon *gmon, FILE *out);
void xp_gmon_clear(struct xp_gmon *gmon);

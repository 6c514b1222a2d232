// SPDX-License-Identifier: GPL-3.0-or-later
// A perf.data file as perf needs it: one that can seek, and whose header is true.
#pragma once

#include "lib/util/error.h"

/** Whether @fd is at the start of perf's binary data. Nothing is read. */
bool xp_is_perf_data(int fd);

struct xp_perf_data {
	int fd;
	bool is_copy;
	bool is_cut;   // the copy has its whole records
	uint64_t lost; // samples, by perf's own totals; 0 if it wrote none
};

/** Take over @fd, which is called @name. The caller closes out->fd, after a failure too. */
XP_RESULT xp_perf_data_prepare(int fd, const char *name, struct xp_perf_data *out);

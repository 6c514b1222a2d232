// SPDX-License-Identifier: GPL-3.0-or-later
// Turning the text of `perf script` into a recording of one domain.
#pragma once

#include "pp/import/job.h"
#include "pp/import/lines.h"

/** A weight has 16 bits, so periods are counted in units, which are guessed from the first few. */
struct xp_perf_units {
	bool can_read_again;
	uint64_t finest[XENPROF_MAX_EVENTS]; // 0 unless an earlier reading found it
};

/** If the guess was bad, this writes nothing, and puts better in @units for another reading. */
XP_RESULT xp_import_perf_script(struct xp_lines *lines, struct xp_import_job *job,
                                struct xp_perf_units *units);

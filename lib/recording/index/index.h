// SPDX-License-Identifier: GPL-3.0-or-later
// A recording's index: what the first bytes of its chunks say, and which chunks a window needs.
#pragma once

#include "lib/recording/index/clock.h"
#include "lib/recording/reader_file.h"

struct xp_indexed_chunk {
	uint64_t offset;
	uint32_t epoch, flags;
	struct xp_span samples;
	struct xp_totals totals;
};

/** All zeros is empty. */
struct xp_index {
	XP_ARRAY(struct xp_indexed_chunk) chunks; // none, unless each chunk has an index record
	struct xp_stored_session session;         // without its strings
	struct xp_totals baseline;                // of the first epoch
	struct xp_clock clock;
	uint64_t kept, last_sample_ns;
};

/** With @forgives_damage every chunk is checked, and @file is taken to end at the first bad one. */
XP_RESULT xp_index_read(struct xp_reader_file *file, bool forgives_damage, struct xp_index *index);
void xp_index_clear(struct xp_index *index);

/** What to read for a window, in this order. */
enum xp_stage {
	XP_EARLIER_DEFINITIONS,
	XP_WHOLE_CHUNKS,
	XP_LATE_NAMES,
	XP_LATER_DOMAINS,
	XP_NR_STAGES
};

struct xp_plan {
	struct xp_scan stages[XP_NR_STAGES];
	struct xp_totals totals; // as they stood before the whole chunks
};

/** False if the whole file must be read. */
bool xp_index_plan(const struct xp_index *index, struct xp_span window, struct xp_plan *out);

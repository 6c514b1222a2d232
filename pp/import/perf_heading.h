// SPDX-License-Identifier: GPL-3.0-or-later
// The line that starts a sample in the text of `perf script`. -F can leave out any of its fields.
#pragma once

#include "pp/import/span.h"

/** [COMMAND] [[PID/]TID] [[CPU]] [MISC] [DATE] [TIME:] [PERIOD] [EVENT:] REST */
struct xp_perf_heading {
	struct xp_span command, event;
	struct xp_span rest; // with the spaces before it
	uint32_t pid, tid, cpu;
	uint64_t time_ns; // 0 if there is none
	uint64_t period;  // likewise
	bool has_cpu;
};

/** Which fields a file's headings have. One line cannot tell, since a command can be anything. */
struct xp_perf_layout {
	enum xp_perf_anchor {
		XP_PERF_BY_TIME,
		XP_PERF_BY_EVENT,
		XP_PERF_BY_ADDRESS,
		XP_PERF_NO_HEADINGS, // a blank line starts a stack
	} anchor;                    // the first field that can be known by its form
	bool has_task;
};

/** How many of the first lines of @text are headings with a time. */
size_t xp_count_timed_headings(struct xp_span text);
/** The layout that fits most of the first lines of @text. */
struct xp_perf_layout xp_find_perf_layout(struct xp_span text);

/** @line is untrimmed, and @following is the text after it. */
bool xp_parse_perf_heading(struct xp_perf_layout layout, struct xp_span line,
                           struct xp_span following, struct xp_perf_heading *out);
/** Whether it is a sample's, and not that of one of perf's other records. */
bool xp_is_perf_sample(const struct xp_perf_heading *heading);
/** How many samples a heading of PERF_RECORD_LOST says were lost, or 0. */
uint64_t xp_perf_lost_count(const struct xp_perf_heading *heading);

// SPDX-License-Identifier: GPL-3.0-or-later
// The two kinds of line that `perf script` prints: a sample's heading, and a frame.
#pragma once

#include "lib/base.h"

struct xp_span {
	const char *start;
	size_t size;
};

/** COMMAND [PID/]TID [CPU] TIME: [PERIOD] [EVENT:] REST */
struct xp_perf_heading {
	struct xp_span command, event, rest;
	uint32_t pid, tid, cpu;
	uint64_t time_ns;
	uint64_t period; // 0 if there is none
	bool has_cpu;
};

/** ADDRESS [SYMBOL[+OFFSET]] [(IMAGE)] */
struct xp_perf_frame {
	uint64_t address;
	struct xp_span symbol, image; // empty if unknown
	uint32_t offset;
	uint32_t layer;
	bool has_image;
	bool is_unmapped; // perf found nothing mapped at this address
};

struct xp_span xp_span_trim(struct xp_span text);
bool xp_span_starts_with(struct xp_span text, const char *prefix);

// Each takes a trimmed line.
bool xp_parse_perf_heading(struct xp_span line, struct xp_perf_heading *out);
bool xp_parse_perf_frame(struct xp_span line, struct xp_perf_frame *out);
/** Whether it is the FILE:LINE that -F srcline prints below a frame. */
bool xp_is_perf_source_line(struct xp_span line);
/** How many samples a heading of PERF_RECORD_LOST says were lost, or 0. */
uint64_t xp_perf_lost_count(const struct xp_perf_heading *heading);

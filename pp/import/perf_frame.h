// SPDX-License-Identifier: GPL-3.0-or-later
// A frame in the text of `perf script`, and the fields that -F adds around it.
#pragma once

#include "pp/import/span.h"

/** ADDRESS [SYMBOL[+OFFSET]] [(IMAGE)] */
struct xp_perf_frame {
	uint64_t address;
	struct xp_span symbol, image; // empty if unknown
	uint32_t offset;
	uint32_t layer;
	bool has_image;   // an inlined function has none of its own
	bool is_unmapped; // perf found nothing mapped at this address
};

bool xp_parse_perf_frame(struct xp_span text, struct xp_perf_frame *out);

/**
 * From the first address in @text on, or empty. perf pads an address to 16 columns, which tells it
 * from other numbers, so this and the next need the spaces before @text's first word.
 */
struct xp_span xp_perf_from_address(struct xp_span text);
/** The sampled frame, without the fields around it, in what follows a heading's event. */
struct xp_span xp_perf_own_frame(struct xp_span rest);

/** Whether an untrimmed line holds only fields that follow a frame or a stack. */
bool xp_is_perf_detail(struct xp_span line);
/** Whether it is the FILE:LINE that -F srcline prints below a frame. */
bool xp_is_perf_source_line(struct xp_span line);

// SPDX-License-Identifier: GPL-3.0-or-later
// Copying definitions from one recording to another. Only those that are used are copied.
#pragma once

#include "lib/recording/tables.h"

/** By an id in @from, the id in @to, or 0 until it is copied. */
struct xp_table_copy {
	const struct xp_recording *from;
	struct xp_recording *to;
	uint32_t *strings, *frames, *stacks, *threads;
};

struct xp_table_copy xp_table_copy_begin(const struct xp_recording *from, struct xp_recording *to);
void xp_table_copy_end(struct xp_table_copy *copy);

// Each returns the id in the other recording. 0 stays 0.
uint32_t xp_copy_stack(struct xp_table_copy *copy, uint32_t stack);
uint32_t xp_copy_thread(struct xp_table_copy *copy, uint32_t thread);

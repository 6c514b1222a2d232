// SPDX-License-Identifier: GPL-3.0-or-later
// The labels of entries under some keys, numbered, so that millions of rows need two words each.
#pragma once

#include "lib/profile/keys.h"

/** The ids, from 1, of a row's labels that come from its frame, and of its others. Each has few. */
struct xp_row_key {
	uint32_t context, code;
};

/** The keys of both sets have a label for each of the row's keys, or NULL if the other set has it.
 */
struct xp_row_labels {
	struct xp_profile *profile;
	const struct xp_keys *keys;
	struct xp_intern contexts, codes;
	// Neighbouring entries mostly differ only in their frames.
	const char *last_labels[XP_MAX_KEYS];
	uint32_t last_context;
	struct xp_code_of_frame *codes_of_frames;
};

struct xp_row_labels *xp_row_labels_new(struct xp_profile *profile, const struct xp_keys *keys);
void xp_row_labels_drop(struct xp_row_labels **set);

void xp_row_labels_find(struct xp_row_labels *set, const struct xp_entry *entries, size_t count,
                        struct xp_row_key *out);
/** Fill in a label for each key. */
void xp_row_labels_get(const struct xp_row_labels *set, struct xp_row_key key, const char **labels);

// SPDX-License-Identifier: GPL-3.0-or-later
// One offline page: the files in pp/html/page/, with samples as their data.
#pragma once

#include "pp/html/stacks.h"

/** Samples that the page's tables need not tell apart. */
struct xp_account {
	uint32_t domain;
	uint32_t payer;      // 0 if it is not on the bill
	uint32_t sampled_in; // whose vCPUs ran, or 0 for time that has no samples
	float per_sample;    // xp_page_add() sets it
	uint32_t host;       // from 0
	uint8_t layer, charge;
	uint16_t side; // 1 for what came after, in a comparison
};

struct xp_page {
	struct xp_tree *names; // only its functions
	struct xp_intern accounts;
	XP_ARRAY(struct xp_amount) amounts; // by account, from 0
	struct xp_stacks *whole;
	struct xp_stacks *sliced; // for ranges of time, if the whole's cells would not fit
	struct xp_page_columns *columns;
};

/** It takes @tree. */
struct xp_page *xp_page_new(struct xp_tree *tree);
void xp_page_drop(struct xp_page **page);

/** Count @amount at a node of the tree. Returns its group in page->whole. */
uint32_t xp_page_add(struct xp_page *page, uint32_t node, struct xp_account account,
                     struct xp_amount amount);
/** Once all is added, merge what is too much, and renumber the @count @groups. 0 stays 0. */
void xp_page_fit(struct xp_page *page, uint32_t *groups, size_t count);
/** The same once page->whole has its cells. */
void xp_page_fit_cells(struct xp_page *page, uint32_t nr_slices);

/**
 * Print the page up to where the caller adds members to its JSON, each followed by a comma. The
 * lines of @summary end with NULL. What was merged is added to them, and said on stderr.
 */
void xp_page_begin(const struct xp_page *page, const char *title, const char *const *summary,
                   FILE *out);
void xp_page_end(struct xp_page *page, FILE *out);

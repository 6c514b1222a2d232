// SPDX-License-Identifier: GPL-3.0-or-later
// Finding the FDE for an address in a binary's .eh_frame or .debug_frame, with little read.
#pragma once

#include "lib/symbols/section.h"

struct xp_cfi_row;

/** Where a binary's unwind tables come from. */
struct xp_cfi_source {
	struct xp_section_source sections;
	/** May be NULL. Fill in a @row that the tables lack, if the code tells. */
	void (*derive)(void *context, bool is_caller, struct xp_cfi_row *row);
};

/** A function's FDE. */
struct xp_fde {
	uint64_t start, size; // of its code
	// An .eh_frame that holds it and its CIE alone. Its bytes last until the next search.
	struct xp_section eh_frame;
};

struct xp_cfi_entries;

/** This reads nothing yet. */
struct xp_cfi_entries *xp_cfi_entries_new(const struct xp_cfi_source *source);
void xp_cfi_entries_drop(struct xp_cfi_entries **entries);
bool xp_cfi_entries_find(struct xp_cfi_entries *entries, uint64_t address, struct xp_fde *out);
/** Look again, when next asked, for the sections that were absent. */
void xp_cfi_entries_retry(struct xp_cfi_entries *entries);

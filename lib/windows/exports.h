// SPDX-License-Identifier: GPL-3.0-or-later
// A PE image's exports, by name and by address.
#pragma once

#include "lib/windows/pe.h"

/** An index by address. All zeros is empty. */
struct xp_pe_exports {
	XP_ARRAY(struct xp_pe_export) by_address;
	bool is_whole; // else a part of the table was paged out
};

/** Make the index, in place of any earlier one. */
void xp_pe_exports_read(struct xp_pe_exports *exports, struct xp_pe *pe);
void xp_pe_exports_clear(struct xp_pe_exports *exports);
/** Where the name is of what is exported at exactly @rva, or 0. Of several, it is the first. */
uint32_t xp_pe_exports_name_at(const struct xp_pe_exports *exports, uint32_t rva);

/** The address that is exported as @name, or 0. */
uint32_t xp_pe_find_export(struct xp_pe *pe, const char *name);
/** The name that the image was linked under, or NULL. The caller frees it. */
char *xp_pe_export_name(struct xp_pe *pe);

// SPDX-License-Identifier: GPL-3.0-or-later
// An x64 image's table of functions (.pdata), and the UNWIND_INFO that each entry points to.
#pragma once

#include "lib/windows/pe.h"

#define XP_PE_MAX_CHAIN 32 // as in Windows

/** A RUNTIME_FUNCTION: a function, or a part of one. */
struct xp_pe_function {
	uint32_t begin, end, unwind_info;
};

struct xp_pe_unwind_info {
	uint8_t version, prologue_bytes, nr_codes;
	uint8_t frame_register, frame_offset; // which is added to the stack pointer, in bytes
	bool is_chained;
	struct xp_pe_function parent; // whose prologue has run too, if it is chained
	uint16_t codes[UINT8_MAX];
};

enum xp_pe_lookup {
	XP_PE_FOUND,
	XP_PE_NO_ENTRY, // as for a leaf, which leaves the stack alone
	XP_PE_UNKNOWN,  // there is no table, or that part of it is paged out
};

enum xp_pe_lookup xp_pe_find_function(struct xp_pe *pe, uint32_t rva, struct xp_pe_function *out);
bool xp_pe_read_unwind_info(struct xp_pe *pe, const struct xp_pe_function *function,
                            struct xp_pe_unwind_info *out);
/** Replace a part of a function with the part that it is entered at, by following the chain. */
bool xp_pe_find_primary(struct xp_pe *pe, struct xp_pe_function *function);

// SPDX-License-Identifier: GPL-3.0-or-later
// The table of functions that Go 1.18 and later put in each program, stripped or not (.gopclntab).
// It is read in place, a little at a time. Addresses are as linked.
#pragma once

#include "lib/symbols/section.h"
#include "lib/symbols/symtab.h"

struct xp_go_table;

struct xp_go_function {
	uint64_t address, size;
	bool is_outermost; // it has no caller
	bool sets_sp;      // to values that the table does not follow, as when it changes stacks
	uint32_t name, frame_sizes; // where those are in the table
};

/** Nothing is read yet. @source's context must outlive the result. */
struct xp_go_table *xp_go_table_new(const struct xp_section_source *source);
void xp_go_table_drop(struct xp_go_table **table);
/** Look for the table again if it was not found, as the source may have more now. */
void xp_go_table_retry(struct xp_go_table *table);

/** Whether the binary has one. This is quick after the first call, and so is the next. */
bool xp_go_table_is_found(struct xp_go_table *table);
/** Whether @address is in Go's code. */
bool xp_go_table_covers(struct xp_go_table *table, uint64_t address);
bool xp_go_table_function(struct xp_go_table *table, uint64_t address, struct xp_go_function *out);
/** The name lasts until the next is asked for. NULL if it cannot be read. */
const char *xp_go_table_name(struct xp_go_table *table, const struct xp_go_function *function);
/** Whether a table that was found is for Arm64, and not for x86-64. */
bool xp_go_table_has_link_register(const struct xp_go_table *table);
/** How far the stack pointer at @address is below where it was at the function's start. */
bool xp_go_table_frame_size(struct xp_go_table *table, const struct xp_go_function *function,
                            uint64_t address, uint32_t *out);
bool xp_go_table_lookup(struct xp_go_table *table, uint64_t address, struct xp_symbol *out);

// SPDX-License-Identifier: GPL-3.0-or-later
// A guest's PE modules, each read once however many processes have it, and what is known of each
// address in them.
#pragma once

#include "lib/process/frame_ref.h"
#include "lib/windows/unwind.h"

#define XP_WINDOWS_RECHECK_NS XP_NS_PER_S // how long a finding about an address space stands

struct xp_pe_modules;
struct xp_pe_module;

/** Where a module is, in the address space at @root. */
struct xp_pe_mapping {
	struct xp_pe_module *module;
	uint64_t root, base;
};

/** An address in a module. */
struct xp_pe_location {
	const struct xp_pe_modules *modules;
	const struct xp_pe_module *module;
	uint32_t rva;
	uint32_t symbol, offset;
	bool interrupted; // else it is the last byte of a call
	bool has_rule;
	bool is_call;
	bool is_paged_out; // something that would say more
	struct xp_pe_rule rule;
};

struct xp_pe_modules *xp_pe_modules_new(struct xp_guest_memory *memory);
void xp_pe_modules_drop(struct xp_pe_modules **modules);
/** Whether they hold so much memory that they should be dropped. */
bool xp_pe_modules_are_full(const struct xp_pe_modules *modules);

/** Read the header of a module at @base, if there is one. */
bool xp_pe_read_header(struct xp_guest_memory *memory, uint64_t root, uint64_t base,
                       struct xp_pe_header *out);
/**
 * Find the nearest header below @address, at a multiple of @step and within @range bytes. False
 * unless its module reaches @address.
 */
bool xp_pe_find_header(struct xp_guest_memory *memory, uint64_t root, uint64_t address,
                       uint64_t step, uint64_t range, uint64_t *base, struct xp_pe_header *out);

/**
 * Set @mapping's module to the one with that @header and @name, which may be NULL. A header that
 * has only a size is for a module of which no more is known.
 */
void xp_pe_modules_open(struct xp_pe_modules *modules, struct xp_pe_mapping *mapping,
                        const struct xp_pe_header *header, const char *name, uint64_t now);
/** Whether the guest still has the module there. */
bool xp_pe_mapping_holds(const struct xp_pe_modules *modules, const struct xp_pe_mapping *mapping);
/** The module's bytes, until the next call with @modules. */
struct xp_pe *xp_pe_modules_view(struct xp_pe_modules *modules, const struct xp_pe_mapping *mapping,
                                 uint64_t now);

void xp_pe_modules_locate(struct xp_pe_modules *modules, const struct xp_pe_mapping *mapping,
                          uint64_t address, bool interrupted, uint64_t now,
                          struct xp_pe_location *out);
/** The frame at @location, which must outlive it. */
struct xp_frame_ref xp_pe_location_frame(struct xp_pe_location *location);

// SPDX-License-Identifier: GPL-3.0-or-later
// Finding a guest kernel's read-only data by its page tables, wherever KASLR has put it.
#pragma once

#include "lib/guest/namer.h"
#include "lib/linux/space.h"
#include "lib/symbols/section.h"

struct xp_rodata {
	struct xp_kernel_space space; // by a vCPU's tables, which will not last
	xp_guest_pages pages;         // all of the kernel's
	size_t first;                 // the first of them that is in the section
	struct xp_section section;
	uint8_t *bytes; // the section's, from malloc()
	size_t loaded;  // how many of them have been read
};

/** False if the guest maps nothing that could be it. Clear *@out in either case. */
bool xp_rodata_find(const struct xp_guest *guest, struct xp_rodata *out);
void xp_rodata_clear(struct xp_rodata *rodata);
/** An xp_section_loader's function. */
size_t xp_rodata_load(void *rodata, size_t size);

/** The frame of init_top_pgt, or 0. With an @address of 0 it is searched for. */
uint64_t xp_rodata_lasting_root(const struct xp_rodata *rodata, uint64_t address);

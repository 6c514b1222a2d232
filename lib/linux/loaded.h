// SPDX-License-Identifier: GPL-3.0-or-later
// Following a sealed guest's lists of modules and BPF programs. The guest tells of no change, so
// code gives a sample its names only if that very load was seen both before and after the sample.
#pragma once

#include "lib/guest/namer.h"
#include "lib/linux/btf.h"
#include "lib/linux/code.h"
#include "lib/linux/space.h"

struct xp_loaded_lists;

/** Add to @code what is loaded now, as if it always had been. All but @btf outlive the lists. */
struct xp_loaded_lists *xp_loaded_lists_new(const struct xp_guest *guest,
                                            const struct xp_kernel_space *space,
                                            struct xp_kernel_code *code, const struct xp_btf *btf);
void xp_loaded_lists_drop(struct xp_loaded_lists **lists);

/** This reads nothing. */
void xp_loaded_lists_begin_batch(struct xp_loaded_lists *lists);
// An xp_kernel_provider's use() and missed().
bool xp_loaded_lists_confirm(struct xp_loaded_lists *lists, struct xp_loaded_code *loaded);
void xp_loaded_lists_search(struct xp_loaded_lists *lists, uint64_t address);

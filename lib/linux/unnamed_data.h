// SPDX-License-Identifier: GPL-3.0-or-later
// Finding the data of a kernel that was built without KALLSYMS_ALL, and so names only its code.
#pragma once

#include "lib/linux/code.h"
#include "lib/linux/space.h"

/** The last "Linux version N" in @rodata, or 0. */
uint64_t xp_find_banner(const struct xp_section *rodata);

// Each of these adds to @found what it finds, under the names that the kernel left out.

/** The banner, notes, BTF and exported variables. */
void xp_find_in_rodata(const struct xp_section *rodata, const struct xp_kernel_code *code,
                       struct xp_symtab *found);
/** The ORC table and the lists of modules and BPF programs, by the functions that use them. */
void xp_find_by_code(const struct xp_kernel_space *space, const struct xp_kernel_code *code,
                     struct xp_symtab *found);

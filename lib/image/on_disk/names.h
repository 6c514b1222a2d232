// SPDX-License-Identifier: GPL-3.0-or-later
// A program's symbols, each read from its file when it is first asked for.
#pragma once

#include "lib/image/elf.h"
#include "lib/symbols/symtab.h"

struct xp_names_on_disk;

/** The files must outlive the result. NULL if the whole table has to be read instead. */
struct xp_names_on_disk *xp_names_on_disk_new(const struct xp_elf *elf, const struct xp_elf *debug);
void xp_names_on_disk_drop(struct xp_names_on_disk **names);
/** As xp_image_lookup(). */
bool xp_names_on_disk_lookup(struct xp_names_on_disk *names, uint64_t address,
                             struct xp_symbol *out);

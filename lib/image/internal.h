// SPDX-License-Identifier: GPL-3.0-or-later
// What an image holds, for the files of this folder.
#pragma once

#include "lib/image/elf.h"
#include "lib/symbols/go_table.h"
#include "lib/symbols/symtab.h"

struct xp_loaded_section {
	const asection *section;
	uint8_t *bytes;
};

/** It is closed through a pointer, so that only the programs that read lines link lines.c. */
struct xp_source_lines {
	void (*close)(struct xp_source_lines *lines);
};

struct xp_image {
	char *path, *build_id;
	struct xp_elf elf, debug; // a symbol map has neither
	struct xp_symtab *symbols;
	struct xp_names_on_disk *on_disk; // or NULL; it stands in for the symbols in lookups
	struct xp_go_table *go_table;
	struct xp_source_lines *lines; // or NULL, until one is asked for
	char *demangled;
	XP_ARRAY(struct xp_loaded_section) sections;
	// Found on the first match, since searching by name is slow.
	struct xp_anchors *anchors;
};
